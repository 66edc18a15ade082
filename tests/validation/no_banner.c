// Preloaded by scripts/validated. Newer layers name their log on standard output, with no setting to stop
// that, and the tests that expect silence from the library would fail. All other output passes.
#undef _FORTIFY_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int print_unless_banner(const char *format, va_list arguments) {
    static const char banner[] = "Validation Layer Info - Logging validation error to ";
    va_list copy;
    va_copy(copy, arguments);
    const char *text = strcmp(format, "%s") == 0 ? va_arg(copy, const char *) : NULL;
    va_end(copy);
    return text && strncmp(text, banner, strlen(banner)) == 0 ? 0 : vprintf(format, arguments);
}

int printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = print_unless_banner(format, arguments);
    va_end(arguments);
    return length;
}

// What printf() becomes in a hardened build.
int __printf_chk(int level, const char *format, ...) {
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    int length = print_unless_banner(format, arguments);
    va_end(arguments);
    return length;
}
