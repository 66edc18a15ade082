/* Paths beyond the system's code page, and text as Windows' editors save it. */
#include "support.h"

#include <process.h>
#include <windows.h>

/* The same name, with a Latin and a Cyrillic letter, which no code page but UTF-8 has together. */
#define WIDE_FOLDER L"\u00e9\u0436"
#define FOLDER "\xc3\xa9\xd0\xb6"

static wchar_t scratch[MAX_PATH + 32];

static void write_file(const wchar_t *path, const char *text) {
    FILE *file = _wfopen(path, L"wb");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *take_file(const wchar_t *path) {
    FILE *file = _wfopen(path, L"rbD");
    CHECK(file);
    return take_text(file);
}

static void write_sources(void) {
    swprintf(scratch + GetTempPathW(MAX_PATH, scratch), 32, L"emcompute-%u", process_id());
    CHECK(CreateDirectoryW(scratch, NULL) && SetCurrentDirectoryW(scratch) && CreateDirectoryW(WIDE_FOLDER, NULL));
    write_file(WIDE_FOLDER L"\\step.wgsl", "\xef\xbb\xbf// A byte order mark comes first.\r\nconst STEP = 5u;\r\n");
    write_file(WIDE_FOLDER L"\\main.wgsl", "#include \"step.wgsl\"\r\n#include \"STEP.wgsl\"\r\n" DATA MAIN
                                           " {\r\n  data[id.x] += STEP;\r\n}\r\n");
}

static void remove_sources(void) {
    CHECK(DeleteFileW(WIDE_FOLDER L"\\step.wgsl") && DeleteFileW(WIDE_FOLDER L"\\main.wgsl"));
    CHECK(RemoveDirectoryW(WIDE_FOLDER) && SetCurrentDirectoryW(L"..") && RemoveDirectoryW(scratch));
}

static void a_kernels_path_is_utf8(void) {
    emc_kernel_desc desc = {.struct_size = sizeof desc, .path = FOLDER "\\main.wgsl"};
    emc_kernel kernel;
    uint32_t x = 1;
    write_sources();
    OK(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel));
    OK(emc_kernel_launch(kernel, THREADS(1, {.name = "data", .data = &x, .size = 4})));
    EQUAL(x, 6);
    write_file(WIDE_FOLDER L"\\step.wgsl", "\r\nconst STEP = five;\r\n");
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel), SHADER, FOLDER "\\step.wgsl:2:14:");
    remove_sources();
}

static void emcompute_header_takes_any_path(void) {
    write_sources();
    EQUAL(_wspawnl(_P_WAIT, L"" EMCOMPUTE_HEADER_PATH, L"emcompute-header", L"--embed", L"text", L"--depfile",
                   WIDE_FOLDER L"\\main.d", WIDE_FOLDER L"\\main.wgsl", WIDE_FOLDER L"\\main.h", NULL),
          0);
    CHECK(strstr(take_file(WIDE_FOLDER L"\\main.h"), "static const char text[]"));
    CHECK(strstr(take_file(WIDE_FOLDER L"\\main.d"), FOLDER "/step.wgsl"));
    remove_sources();
}

int main(int argc, char **argv) {
    const struct test tests[] = {TEST(a_kernels_path_is_utf8), TEST(emcompute_header_takes_any_path)};
    return RUN_APART(tests, 1);
}
