/* The versions and the job. Only the variables that are named here are ever read into a report. */
#include <sys/utsname.h>

#include "tools/base/files.h"
#include "tools/report/report.h"

/* The first that is set wins. */
static const struct {
    const char *field, *variable;
} numbers[] =
    {
        {"rank", "RANK"},
        {"rank", "SLURM_PROCID"},
        {"rank", "OMPI_COMM_WORLD_RANK"},
        {"rank", "PMI_RANK"},
        {"world_size", "WORLD_SIZE"},
        {"world_size", "SLURM_NTASKS"},
        {"world_size", "OMPI_COMM_WORLD_SIZE"},
        {"world_size", "PMI_SIZE"},
},
  texts[] = {
      {"ci_job", "GITHUB_JOB"},      {"ci_job", "CI_JOB_NAME"}, {"ci_job", "JOB_NAME"},
      {"ci_run", "GITHUB_RUN_ID"},   {"ci_run", "CI_JOB_ID"},   {"ci_run", "BUILD_NUMBER"},
      {"slurm_job", "SLURM_JOB_ID"},
};

static void add_job(json_t *environment)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *value = getenv(numbers[i].variable);
        if (value && *value && !value[strspn(value, "0123456789")] && !get(environment, numbers[i].field))
            put_int(environment, numbers[i].field, strtol(value, NULL, 10));
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!get(environment, texts[i].field))
            put_text(environment, texts[i].field, getenv(texts[i].variable));
}

static void add_system(json_t *environment)
{
    static const char key[] = "PRETTY_NAME=\"";
    AUTO_TEXT struct text release = {0};
    error_destroy(read_file("/etc/os-release", 1 << 16, &release));
    const char *name = strstr(text_string(&release), key);
    if (name)
        put(environment, "os", new_bytes(name + strlen(key), strcspn(name + strlen(key), "\"\n")));
    struct utsname system;
    if (uname(&system) == 0) {
        put_format(environment, "kernel", "%s %s %s", system.sysname, system.release, system.machine);
        put_text(environment, "host", system.nodename);
    }
}

void report_add_environment(const json_t *facts, json_t *report)
{
    json_t *environment = object_at(report, "environment");
    if (has_text(facts, "process.glibc"))
        put_format(environment, "libc", "glibc %s", get_text(facts, "process.glibc"));
    add_system(environment);
    put_int(environment, "pid", get_int(facts, "process.pid"));
    add_job(environment);
    put_text(environment, "serialdiag", SERIALDIAG_VERSION);
}
