/* A DLL with code that runs as it is detached, as the destructors of its statics would. */
#include <windows.h>

static void (*last_act)(void);

__declspec(dllexport) void call_at_detach(void (*function)(void)) { last_act = function; }

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *is_exiting) {
    (void)self, (void)is_exiting;
    if (reason == DLL_PROCESS_DETACH && last_act) last_act();
    return TRUE;
}
