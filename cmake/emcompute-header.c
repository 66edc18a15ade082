/* Writes a C header from a WGSL file. Needs no GPU. */
#include <emcompute.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>

#include <shellapi.h>

/* The library takes paths as UTF-8, but main() and fopen() use a code page that may lack some of their letters. */
static char **utf8_arguments(int *count) {
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), count);
    char **arguments = wide ? calloc((size_t)*count + 1, sizeof *arguments) : NULL;
    if (!arguments) abort();
    for (int at = 0; at < *count; at++) {
        const int size = WideCharToMultiByte(CP_UTF8, 0, wide[at], -1, NULL, 0, NULL, NULL);
        if (!(arguments[at] = malloc((size_t)size))) abort();
        WideCharToMultiByte(CP_UTF8, 0, wide[at], -1, arguments[at], size, NULL, NULL);
    }
    return arguments;
}

static FILE *open_to_write(const char *path) {
    /* Neither a path nor a command line can be longer. */
    static wchar_t wide[32768];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, sizeof wide / sizeof *wide);
    return _wfopen(wide, L"wb");
}

#define SEPARATOR '\\'
#else
static FILE *open_to_write(const char *path) { return fopen(path, "w"); }

#define SEPARATOR '/'
#endif

static const char USAGE[] =
    "usage: emcompute-header [--structs] [--embed NAME] [--depfile FILE] INPUT.wgsl OUTPUT.h\n"
    "\n"
    "  --structs       declare the WGSL's structs, padded, and assert their layouts\n"
    "  --embed NAME    define the string NAME: the WGSL, with all that it includes\n"
    "  --depfile FILE  write a make rule that lists the files which were read\n";

static void refuse_usage(const char *reason, const char *argument) {
    fprintf(stderr, "emcompute-header: %s%s\n%s", reason, argument, USAGE);
    exit(2);
}

/* A message starts with its file and line, which editors look for at the start of a line. */
static void check(emc_status status) {
    if (status == EMC_STATUS_OK) return;
    fprintf(stderr, "%s\n", emc_last_error());
    exit(1);
}

static void refuse_file(const char *path) {
    fprintf(stderr, "emcompute-header: cannot write %s: %s\n", path, strerror(errno));
    exit(1);
}

static FILE *create(const char *path) {
    FILE *file = open_to_write(path);
    if (!file) refuse_file(path);
    return file;
}

static void finish(FILE *file, const char *path) {
    const int has_failed = ferror(file);
    if (fclose(file) != 0 || has_failed) refuse_file(path);
}

/* Compilers limit the length of a string literal, but not that of an array. */
static void write_text(FILE *header, const char *name, const char *text) {
    fprintf(header, "\nstatic const char %s[] = {", name);
    for (size_t at = 0; text[at]; at++) {
        fprintf(header, "%s'\\x%02x',", at % 16 ? "" : "\n    ", (unsigned)(unsigned char)text[at]);
    }
    fputs("\n    0};\n", header);
}

static void write_make_path(FILE *rule, const char *path) {
    for (; *path; path++) {
        if (*path == ' ' || *path == '#') fputc('\\', rule);
        if (*path == '$') fputc('$', rule);
        /* Make would take a backslash for an escape. */
        fputc(*path == SEPARATOR ? '/' : *path, rule);
    }
}

static void write_rule(const char *path, const char *output, emc_source source, size_t file_count) {
    FILE *rule = create(path);
    write_make_path(rule, output);
    fputc(':', rule);
    for (size_t index = 0; index < file_count; index++) {
        const char *file = NULL;
        check(emc_source_get_file(source, index, &file));
        fputc(' ', rule);
        write_make_path(rule, file);
    }
    fputc('\n', rule);
    finish(rule, path);
}

int main(int argc, char **argv) {
#ifdef _WIN32
    argv = utf8_arguments(&argc);
#endif
    const char *name = NULL, *depfile = NULL, *paths[2] = {NULL, NULL}, *structs = "";
    bool has_structs = false;
    for (int at = 1; at < argc; at++) {
        const char *argument = argv[at];
        const char **value = !strcmp(argument, "--embed") ? &name : !strcmp(argument, "--depfile") ? &depfile : NULL;
        if (!strcmp(argument, "--help") || !strcmp(argument, "-h")) {
            return fputs(USAGE, stdout) < 0;
        } else if (!strcmp(argument, "--structs")) {
            has_structs = true;
        } else if (value) {
            if (++at == argc) refuse_usage("there is no value after ", argument);
            *value = argv[at];
        } else if (argument[0] == '-' || paths[1]) {
            refuse_usage("unexpected argument ", argument);
        } else {
            paths[paths[0] != NULL] = argument;
        }
    }
    if (!paths[1]) refuse_usage("give an input and an output", "");
    if (!has_structs && !name) refuse_usage("give --structs, --embed or both", "");
    /* As when a shell's *.wgsl matches two files. */
    const char *extension = strrchr(paths[1], '.');
    if (extension && !strcmp(extension, ".wgsl")) refuse_usage("the output would replace the WGSL file ", paths[1]);

    const emc_kernel_desc desc = {.struct_size = sizeof desc, .path = paths[0]};
    emc_source source;
    emc_source_info info = {.struct_size = sizeof info};
    check(emc_source_create(&desc, &source));
    check(emc_source_get_info(source, &info));
    if (has_structs) check(emc_source_get_structs(source, &structs));

    if (depfile) write_rule(depfile, paths[1], source, info.file_count);
    FILE *header = create(paths[1]);
    fprintf(header, "/* Written by emcompute-header. Edit the WGSL, not this file. */\n#pragma once\n%s", structs);
    if (name) write_text(header, name, info.text);
    finish(header, paths[1]);
    check(emc_source_destroy(source));
    return 0;
}
