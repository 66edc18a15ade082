/* Checked mode, printing, timed events and the profile. */
#include "support.h"

/* `body` is on line 4. */
#define OVER_X(body)                                                                            \
    "@group(0) @binding(0) var<storage, read_write> x: array<u32>;\n"                           \
    "var<workgroup> tile: array<u32, 7>; var<private> own: array<u32, 7>;\n"                    \
    "@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) { let i = id.x;\n" body "}"

/* Each has one fault, in invocation 7, over the numbers 0 to 7. */
static const struct {
    const char *code, *what;
} planted[] = {
    {OVER_X("x[i + 1] = 9;"), "write of `x`: index 8, length 8"},
    {OVER_X("if x[6 - i32(i)] == 99 { x[i] = 1; }"), "read of `x`: index -1, length 8"},
    {OVER_X("tile[i] = x[i];"), "write of `tile`: index 7, length 7"},
    {OVER_X("x[i] = own[i];"), "read of `own`: index 7, length 7"},
    {OVER_X("var near: array<u32, 7>; near[x[i]] = 1;"), "write of `near`: index 7, length 7"},
    {OVER_X("x[i] = 9 / (7 - i);"), "integer division by zero"},
};

static void check_report(int status, const char *what) {
    REFUSED(status, KERNEL_FAULT, what);
    CHECK(strncmp(emc_last_error(), "wgsl:4:", 7) == 0);
    CHECK(strstr(emc_last_error(), "in invocation (7, 0, 0) of `main`; 1 fault in all"));
}

static void the_environment_checks_compute(void) {
    set_variable("EMCOMPUTE_CHECK", "1");
    uint32_t x[8];
    count_up(x, 8);
    for (size_t at = 0; at < COUNT(planted); at++) {
        check_report(COMPUTE(one_call(planted[at].code, 1), BINDER(0, x, sizeof x)), planted[at].what);
        EACH(x, 8, i);
    }
    OK(COMPUTE(one_call(OVER_X("x[i] *= 2;"), 1), BINDER(0, x, sizeof x)));
    EACH(x, 8, i * 2);
}

static void a_descriptor_checks_one_kernel(void) {
    uint32_t x[8];
    count_up(x, 8);
    emc_launch_desc *on_host = THREADS(8, {.name = "x", .data = x, .size = sizeof x});
    for (size_t at = 0; at < COUNT(planted); at++) {
        const emc_kernel_desc desc = {.struct_size = sizeof desc, .source = planted[at].code, .checked = true};
        emc_kernel kernel;
        OK(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel));
        check_report(emc_kernel_launch(kernel, on_host), planted[at].what);
        EACH(x, 8, i);
        const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 8);
        OK(emc_kernel_launch(kernel, THREADS(8, {.name = "x", .buffer = buffer})));
        check_report(emc_device_wait(DEFAULT_DEVICE), planted[at].what);
        OK(emc_buffer_destroy(buffer));
        OK(emc_kernel_destroy(kernel));
    }
    OK(COMPUTE(one_call(planted[0].code, 1), BINDER(0, x, sizeof x)));
}

static void on_line(const char *line, void *user) {
    REFUSED(emc_set_print_callback(NULL, NULL), INVALID_ARGUMENT, "callback");
    strcat(strcat(user, line), ";");
}

static void lines_go_to_the_callback(void) {
    char lines[64] = "";
    uint32_t x = 255;
    const char *code = OVER_X("if i == 0 { debugPrintf(\"%u is %04x\", x[0], x[0]); debugPrintf(\"%g\\n\", 1.0); }");
    OK(emc_set_print_callback(on_line, lines));
    OK(COMPUTE(one_call(code, 1), BINDER(0, &x, 4)));
    OK(emc_set_print_callback(NULL, NULL));
    CHECK(strcmp(lines, "255 is 00ff;1;") == 0);
    REFUSED(COMPUTE(one_call(OVER_X("debugPrintf(\"%f\", x[0]);"), 1), BINDER(0, &x, 4)), SHADER, "wgsl:4:");
}

static void timed_events_bracket_work(void) {
    const uint32_t groups = busy_groups(0.03);
    emc_event start, end;
    uint64_t nanoseconds = 0;
    const double before = seconds_now();
    OK(emc_event_create_timed(DEFAULT_DEVICE, &start));
    const double inner = run_busy(groups);
    OK(emc_event_create_timed(DEFAULT_DEVICE, &end));
    OK(emc_event_elapsed(start, end, &nanoseconds));
    CHECK((double)nanoseconds * 1e-9 > inner / 20 && (double)nanoseconds * 1e-9 < (seconds_now() - before) * 1.05);
    REFUSED(emc_event_elapsed(start, end, NULL), INVALID_ARGUMENT, "nanoseconds");
    finish(start);
    REFUSED(emc_event_elapsed(start, end, &nanoseconds), INVALID_HANDLE, "event");
    finish(end);
}

static void a_profile_that_cannot_be_written_is_an_error(void) {
#ifdef __linux__
    set_variable("EMCOMPUTE_PROFILE", "/dev/full");
#else
    set_variable("EMCOMPUTE_PROFILE", "no such folder/trace.json");
#endif
    uint32_t x = 1;
    REFUSED(COMPUTE(one_call(TRIPLE, 1), BINDER(0, &x, 4)), INVALID_ARGUMENT, "EMCOMPUTE_PROFILE");
    EQUAL(x, 1);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(the_environment_checks_compute),
        TEST(a_descriptor_checks_one_kernel),
        TEST(lines_go_to_the_callback),
        TEST(timed_events_bracket_work),
        TEST(a_profile_that_cannot_be_written_is_an_error),
    };
    return RUN_APART(tests, 1);
}
