/* platform.h for Windows. */
#include "../platform.h"

#include <windows.h>

#include <process.h>
#include <psapi.h>

/* A copy sets this timer and its parent watches it, as exit ends the copy's own threads early. */
static HANDLE time_limit_of(DWORD process) {
    char name[48];
    snprintf(name, sizeof name, "emcompute-test-%lu", process);
    const HANDLE timer = CreateWaitableTimerA(NULL, TRUE, name);
    CHECK(timer);
    return timer;
}

bool run_copy(char **argv, FILE *output, struct ending *ending) {
    (void)argv;
    const HANDLE file = (HANDLE)_get_osfhandle(_fileno(output));
    STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = file, .hStdError = file};
    PROCESS_INFORMATION child;
    /* The copy inherits this, and so opens no dialog when it crashes. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    CHECK(CreateProcessW(NULL, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    const HANDLE awaited[] = {child.hProcess, time_limit_of(child.dwProcessId)};
    DWORD status = (DWORD)-1;
    if (WaitForMultipleObjects(2, awaited, FALSE, INFINITE) == WAIT_OBJECT_0) {
        CHECK(GetExitCodeProcess(child.hProcess, &status));
        snprintf(ending->cause, sizeof ending->cause, "exception 0x%08lX", status);
    } else {
        TerminateProcess(child.hProcess, status);
        WaitForSingleObject(child.hProcess, INFINITE);
        snprintf(ending->cause, sizeof ending->cause, "it ran out of time");
    }
    ending->status = (int)status;
    CloseHandle(child.hThread);
    CloseHandle(awaited[0]);
    CloseHandle(awaited[1]);
    return false;
}

void set_time_limit(unsigned seconds) {
    const LARGE_INTEGER from_now = {.QuadPart = -10000000LL * seconds};
    CHECK(SetWaitableTimer(time_limit_of(GetCurrentProcessId()), &from_now, 0, NULL, NULL, FALSE));
}

unsigned process_id(void) { return GetCurrentProcessId(); }

void set_variable(const char *name, const char *value) { CHECK(_putenv_s(name, value ? value : "") == 0); }

/* tmpfile() may try the drive's root, which takes an administrator. */
FILE *temporary_file(void) {
    wchar_t folder[MAX_PATH], path[MAX_PATH];
    CHECK(GetTempPathW(MAX_PATH, folder) && GetTempFileNameW(folder, L"emc", 0, path));
    FILE *file = _wfopen(path, L"w+bD");
    CHECK(file);
    return file;
}

double seconds_now(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

static double cpu_seconds(BOOL(WINAPI *get_times)(HANDLE, FILETIME *, FILETIME *, FILETIME *, FILETIME *), HANDLE of) {
    FILETIME unused, kernel, user;
    CHECK(get_times(of, &unused, &unused, &kernel, &user));
    const double high = (double)kernel.dwHighDateTime + user.dwHighDateTime;
    return (high * 4294967296.0 + kernel.dwLowDateTime + user.dwLowDateTime) * 1e-7;
}

double thread_cpu_seconds(void) { return cpu_seconds(GetThreadTimes, GetCurrentThread()); }

double process_cpu_seconds(void) { return cpu_seconds(GetProcessTimes, GetCurrentProcess()); }

void sleep_microseconds(unsigned count) { Sleep((count + 999) / 1000); }

struct thread {
    void *(*body)(void *);
    void *argument;
    HANDLE handle;
};

static unsigned __stdcall run_thread(void *own) {
    const struct thread *thread = own;
    thread->body(thread->argument);
    return 0;
}

thread_handle start_thread(void *(*body)(void *), void *argument, size_t stack_bytes) {
    struct thread *thread = malloc(sizeof *thread);
    CHECK(thread);
    *thread = (struct thread){.body = body, .argument = argument};
    thread->handle = (HANDLE)_beginthreadex(NULL, (unsigned)stack_bytes, run_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    CHECK(thread->handle);
    return thread;
}

void join_thread(thread_handle thread) {
    CHECK(WaitForSingleObject(thread->handle, INFINITE) == WAIT_OBJECT_0 && CloseHandle(thread->handle));
    free(thread);
}

uintptr_t thread_id(void) { return GetCurrentThreadId(); }

size_t page_bytes(void) {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwPageSize;
}

void *map_pages(size_t bytes) {
    void *pages = VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    CHECK(pages);
    return pages;
}

static void protect(void *pages, size_t bytes, DWORD access) {
    DWORD earlier;
    CHECK(VirtualProtect(pages, bytes, access, &earlier));
}

void forbid_writes(void *pages, size_t bytes) { protect(pages, bytes, PAGE_READONLY); }

void forbid_access(void *pages, size_t bytes) { protect(pages, bytes, PAGE_NOACCESS); }

void unmap_pages(void *pages, size_t bytes) {
    (void)bytes;
    CHECK(VirtualFree(pages, 0, MEM_RELEASE));
}

size_t peak_resident_bytes(void) {
    PROCESS_MEMORY_COUNTERS counters;
    CHECK(GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters));
    return counters.PeakWorkingSetSize;
}

void *load_library(const char *path) {
    void *library = LoadLibraryA(path);
    if (!library) FAIL("cannot load %s: error %lu", path, GetLastError());
    return library;
}

any_function *find_function(void *library, const char *name) {
    const FARPROC function = GetProcAddress(library, name);
    if (!function) FAIL("the library has no %s", name);
    return (any_function *)function;
}

void unload_library(void *library) { CHECK(FreeLibrary(library)); }
