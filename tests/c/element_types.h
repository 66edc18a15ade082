/* Reads tests/element_types.txt, for the C and C++ tests. Include runner.h first. */
#pragma once

struct type_case {
    char taken[8], number[8], feature[8], type[64];
    unsigned count;
    char source[2048];
};

/* Calls `run` for each row that the default device has the feature for. It says whether the data was taken. */
static inline void run_type_cases(bool (*run)(const struct type_case *)) {
    static char kernel[1024];
    FILE *wgsl = fopen("tests/element_types.wgsl", "r"), *table = fopen("tests/element_types.txt", "r");
    CHECK(wgsl && table && fread(kernel, 1, sizeof kernel - 1, wgsl) > 0);
    const emc_device device = {0};
    emc_device_info info;
    info.struct_size = sizeof info;
    OK(emc_device_get_info(device, &info));
    int rows = 0;
    for (char line[256]; fgets(line, sizeof line, table);) {
        struct type_case row;
        if (line[0] == '#' || line[0] == '\n') continue;
        EQUAL(sscanf(line, "%7s %7s %u %7s %63s", row.taken, row.number, &row.count, row.feature, row.type), 5);
        if (strcmp(row.feature, "f16") == 0 && !info.features.f16) continue;
        if (strcmp(row.feature, "f64") == 0 && !info.features.f64) continue;
        if (strcmp(row.feature, "i64") == 0 && !info.features.i64) continue;
        snprintf(row.source, sizeof row.source, "enable f16; alias Data = %s; %s", row.type, kernel);
        if (run(&row) != (strcmp(row.taken, "yes") == 0)) FAIL("this row does not hold: %s", line);
        rows++;
    }
    CHECK(rows > 0);
    fclose(wgsl);
    fclose(table);
}
