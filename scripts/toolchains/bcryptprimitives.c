/* The one function of bcryptprimitives.dll that Rust's standard library imports. Debian 12's Wine lacks the DLL. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T size) { return RtlGenRandom(data, (ULONG)size); }
