/* A caller that uses OpenGL itself keeps its context. EGL is loaded at run time, so it needs no headers. */
#include "support.h"

#include <dlfcn.h>

enum {
    EGL_SURFACE_TYPE = 0x3033,
    EGL_NONE = 0x3038,
    EGL_RENDERABLE_TYPE = 0x3040,
    EGL_CONTEXT_CLIENT_VERSION = 0x3098,
    EGL_PLATFORM_SURFACELESS_MESA = 0x31DD,
    EGL_PBUFFER_BIT = 1,
    EGL_OPENGL_ES2_BIT = 4,
    GL_VIEWPORT = 0x0BA2,
};

static void *(*find)(const char *);

#define CALL(result, name, ...) ((result (*)(__VA_ARGS__))find(#name))

/* NULL if the machine has no EGL that makes one. */
static void *make_context_current(void) {
    void *egl = dlopen("libEGL.so.1", RTLD_NOW), *config = NULL;
    if (!egl) return NULL;
    find = (void *(*)(const char *))dlsym(egl, "eglGetProcAddress");
    void *display =
        CALL(void *, eglGetPlatformDisplay, unsigned, void *, void *)(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    if (!display || !CALL(unsigned, eglInitialize, void *, int *, int *)(display, NULL, NULL)) return NULL;
    int count = 0, wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE};
    CALL(unsigned, eglChooseConfig, void *, int *, void **, int, int *)(display, wanted, &config, 1, &count);
    int version[] = {EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE};
    void *context = CALL(void *, eglCreateContext, void *, void *, void *, int *)(display, config, NULL, version);
    if (!context) return NULL;
    CHECK(CALL(unsigned, eglMakeCurrent, void *, void *, void *, void *)(display, NULL, NULL, context));
    CALL(void, glViewport, int, int, int, int)(0, 0, 12, 34);
    return context;
}

static void check_current(void *context) {
    if (!context) {
        /* Then the library cannot have reached OpenGL either. */
        CHECK(info_of(DEFAULT_DEVICE).backend != opengl);
        return;
    }
    int viewport[4] = {0};
    CHECK(CALL(void *, eglGetCurrentContext, void)() == context);
    CALL(void, glGetIntegerv, unsigned, int *)(GL_VIEWPORT, viewport);
    CHECK(viewport[2] == 12 && viewport[3] == 34);
}

static void the_context_stays_current_through_every_kind_of_call(void) {
    void *context = make_context_current();
    uintptr_t count;
    OK(emc_device_count(&count));
    check_current(context);
    check_compute_works();
    check_current(context);

    const emc_device device = new_device();
    const emc_kernel kernel = new_kernel(device, TRIPLE);
    const emc_buffer buffer = new_buffer(device, 100);
    emc_event event;
    OK(emc_kernel_launch_async(kernel, THREADS(100, {.name = "data", .buffer = buffer}), &event));
    finish(event);
    BUFFER_HOLDS(buffer, 100, i * 3 + 1);
    check_current(context);

    OK(emc_kernel_destroy(kernel));
    OK(emc_buffer_destroy(buffer));
    OK(emc_device_destroy(device));
    OK(emc_trim());
    check_current(context);
}

static void the_context_may_be_made_after_the_first_call(void) {
    check_compute_works();
    void *context = make_context_current();
    check_compute_works();
    check_current(context);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(the_context_stays_current_through_every_kind_of_call),
        TEST(the_context_may_be_made_after_the_first_call),
    };
    return RUN_APART(tests, 1);
}
