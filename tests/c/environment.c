/* Environment variables, the log, and a machine without a driver. */
#include "support.h"

#include <stdatomic.h>

static atomic_int messages, most_detailed;

static void on_message(emc_log_level level, const char *message, void *user) {
    CHECK(user == &messages && message[0] != '\0');
    messages++;
    if ((int)level > most_detailed) most_detailed = (int)level;
}

/* What the first call prints to stderr. */
static const char *stderr_of_first_call(void) {
    uint32_t value = 1;
    capture_stderr();
    const int status = COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4));
    const char *text = release_stderr();
    OK(status);
    EQUAL(value, 4);
    return text;
}

static emc_device_info last_device(uintptr_t *index) {
    emc_device_info info = {.struct_size = sizeof info};
    OK(emc_device_count(index));
    OK(emc_device_describe(--*index, &info));
    return info;
}

/* The drivers of other systems cannot be hidden. */
#ifdef __linux__
static void without_a_driver_the_error_says_what_to_install(void) {
    const char *lists[] = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"};
    for (size_t i = 0; i < COUNT(lists); i++) set_variable(lists[i], "/nonexistent.json");
    set_variable("EMCOMPUTE_DEVICE", NULL);
    uint32_t value = 5;
    REFUSED(COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4)), NO_DEVICE, "apt install");
    EQUAL(value, 5);
    emc_device device;
    REFUSED(emc_device_create(NULL, &device), NO_DEVICE, "driver");
    uintptr_t count = 1;
    OK(emc_device_count(&count));
    EQUAL(count, 0);
}
#endif

static void the_default_device_is_hardware_if_there_is_any(void) {
    set_variable("EMCOMPUTE_DEVICE", NULL);
    const bool is_software = info_of(DEFAULT_DEVICE).software;
    emc_device_info info = {.struct_size = sizeof info};
    for (uintptr_t i = 0; emc_device_describe(i, &info) == EMC_STATUS_OK; i++) CHECK(info.software || !is_software);
    check_compute_works();
}

static void a_device_is_picked_by_index(void) {
    uintptr_t index;
    const emc_device_info wanted = last_device(&index);
    char text[24];
    snprintf(text, sizeof text, "%zu", (size_t)index);
    set_variable("EMCOMPUTE_DEVICE", text);
    const emc_device_info got = info_of(DEFAULT_DEVICE);
    CHECK(got.backend == wanted.backend && strcmp(got.name, wanted.name) == 0);
}

static void a_device_is_picked_by_part_of_its_name(void) {
    uintptr_t index;
    const emc_device_info wanted = last_device(&index);
    set_variable("EMCOMPUTE_DEVICE", wanted.name + 1);
    CHECK(strcmp(info_of(DEFAULT_DEVICE).name, wanted.name) == 0);
}

static void a_device_that_is_not_there_gets_the_list(void) {
    uintptr_t index;
    const emc_device_info listed = last_device(&index);
    const char *choices[] = {"abacus", "63"};
    for (size_t i = 0; i < COUNT(choices); i++) {
        uint32_t value = 5;
        set_variable("EMCOMPUTE_DEVICE", choices[i]);
        REFUSED(COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4)), NO_DEVICE, choices[i]);
        CHECK(strstr(emc_last_error(), listed.name) && value == 5);
    }
    set_variable("EMCOMPUTE_DEVICE", NULL);
    check_compute_works();
}

static void the_log_variable_names_the_device_on_stderr(void) {
    set_variable("EMCOMPUTE_LOG", "info");
    const char *text = stderr_of_first_call();
    OK(emc_set_log_callback(on_message, EMC_LOG_LEVEL_ERROR, &messages));
    CHECK(strstr(text, info_of(DEFAULT_DEVICE).name));
}

static void a_log_callback_takes_the_place_of_stderr(void) {
    set_variable("EMCOMPUTE_LOG", "debug");
    OK(emc_set_log_callback(on_message, EMC_LOG_LEVEL_INFO, &messages));
    EQUAL(strlen(stderr_of_first_call()), 0);
    EQUAL(most_detailed, EMC_LOG_LEVEL_INFO);
}

static void a_removed_log_callback_is_not_called(void) {
    OK(emc_set_log_callback(on_message, EMC_LOG_LEVEL_DEBUG, &messages));
    check_compute_works();
    OK(emc_set_log_callback(NULL, 0, NULL));
    const int before = messages;
    OK(emc_device_destroy(new_device()));
    CHECK(before > 0 && messages == before);
}

enum { DOOMED = 300 };
static emc_array doomed_arrays[DOOMED];
static void *doomed_memory[DOOMED];

/* As a garbage collector does that happens to run in the callback. */
static void destroy_on_message(emc_log_level level, const char *message, void *user) {
    (void)level, (void)message, (void)user;
    const int next = messages++;
    if (next >= DOOMED) return;
    OK(emc_array_destroy(doomed_arrays[next]));
    OK(emc_host_free(doomed_memory[next]));
    REFUSED(emc_array_destroy(doomed_arrays[next]), INVALID_HANDLE, "destroyed");
    REFUSED(emc_device_wait(DEFAULT_DEVICE), INVALID_ARGUMENT, "log callback");
    REFUSED(emc_set_log_callback(NULL, 0, NULL), INVALID_ARGUMENT, "log callback");
}

static void a_log_callback_may_destroy_objects_and_nothing_else(void) {
    const emc_array_desc image = {.struct_size = sizeof image, .width = 1, .height = 1};
    for (int i = 0; i < DOOMED; i++) {
        OK(emc_array_create(DEFAULT_DEVICE, &image, &doomed_arrays[i]));
        OK(emc_host_alloc(4, &doomed_memory[i]));
    }
    OK(emc_set_log_callback(destroy_on_message, EMC_LOG_LEVEL_DEBUG, NULL));
    /* OpenGL logs each shader while it holds its context. */
    check_compute_works();
    OK(emc_set_log_callback(NULL, 0, NULL));
    CHECK(messages > 0);
    for (int i = messages; i < DOOMED; i++) {
        OK(emc_array_destroy(doomed_arrays[i]));
        OK(emc_host_free(doomed_memory[i]));
    }
    OK(emc_trim());
    emc_memory_use memory;
    OK(emc_device_get_memory_use(DEFAULT_DEVICE, &memory));
    EQUAL(memory.device_bytes, 0);
    REFUSED(emc_host_free(doomed_memory[0]), INVALID_ARGUMENT, "not the start");
}

static void the_last_error_starts_empty_and_outlasts_a_success(void) {
    EQUAL(strlen(emc_last_error()), 0);
    REFUSED(emc_device_count(NULL), INVALID_ARGUMENT, "count");
    const char *message = emc_last_error();
    check_compute_works();
    CHECK(message == emc_last_error() && strstr(message, "count"));
    unsigned major, minor, patch;
    EQUAL(sscanf(emc_version(), "%u.%u.%u", &major, &minor, &patch), 3);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
#ifdef __linux__
        TEST(without_a_driver_the_error_says_what_to_install),
#endif
        TEST(the_default_device_is_hardware_if_there_is_any),
        TEST(a_device_is_picked_by_index),
        TEST(a_device_is_picked_by_part_of_its_name),
        TEST(a_device_that_is_not_there_gets_the_list),
        TEST(the_log_variable_names_the_device_on_stderr),
        TEST(a_log_callback_takes_the_place_of_stderr),
        TEST(a_removed_log_callback_is_not_called),
        TEST(a_log_callback_may_destroy_objects_and_nothing_else),
        TEST(the_last_error_starts_empty_and_outlasts_a_success),
    };
    return RUN_APART(tests, 1);
}
