#include <malloc.h>
#include <stdio.h>

#include "tools/base/escape.h"
#include "tools/commands/cli.h"
#include "tools/commands/launch/preload.h"
#include "tools/commands/nearest.h"

DECLARE_TABLE(command);

static const struct command *current;

bool print_error(struct error *error)
{
    if (!error)
        return false;
    AUTO_TEXT struct text line = {0};
    text_append(&line, "serialdiag: ");
    text_append_inert(&line, error->message);
    fprintf(stderr, "%s\n", text_string(&line));
    error_destroy(error);
    return true;
}

int usage_error(const char *format, ...)
{
    AUTO_TEXT struct text complaint = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&complaint, format, arguments);
    va_end(arguments);
    print_error(error_create("%s; see 'serialdiag %s%s--help'", text_string(&complaint),
                             current ? current->name : "", current ? " " : ""));
    return EXIT_USAGE;
}

static int refuse_option(const char *typed, const struct option *options)
{
    AUTO_FREE char *name = must(strndup(typed, strcspn(typed, "=")));
    struct nearest nearest = {.typed = name};
    for (; options->name; options++)
        nearest_offer(&nearest, options->name);
    nearest_offer(&nearest, "help");
    if (nearest.word)
        return usage_error("unknown option %s (did you mean --%s?)", typed, nearest.word);
    return usage_error("unknown option %s", typed);
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    bool ordered = *letters == '+';
    AUTO_FREE char *quiet_letters = format_string("%s:%s", ordered ? "+" : "", letters + ordered);
    optarg = NULL;
    int option = getopt_long(argc, argv, quiet_letters, options, NULL);
    if (option == ':')
        exit(usage_error("%s needs a value", argv[optind - 1]));
    if (option != -1 && optarg && !*optarg)
        exit(usage_error("%s needs a value", argv[optind - (optarg == argv[optind - 1] ? 2 : 1)]));
    if (option != '?')
        return option;
    if (optopt == 'h' || equal(argv[optind - 1], "--help")) {
        fputs(current->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (optopt && !starts_with(argv[optind - 1], "--"))
        exit(usage_error("unknown option -%c", optopt));
    exit(refuse_option(argv[optind - 1], options));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct command *const *)a)->name, (*(const struct command *const *)b)->name);
}

/* The man page and the shell completions read the indented lines. */
static void print_help(void)
{
    puts("usage: serialdiag COMMAND [ARGUMENT...]\n\n"
         "Explains why saving, loading, copying or tracing a PyTorch model failed.\n"
         "To watch a program: serialdiag run -- python train.py\n");
    AUTO_FREE const struct command **commands = allocate(__stop_command - __start_command, sizeof *commands);
    size_t count = 0;
    for_each_registered(command, at)
        if ((*at)->purpose)
            commands[count++] = *at;
    qsort(commands, count, sizeof *commands, compare_names);
    for (size_t i = 0; i < count; i++)
        printf("  %-10s %s\n", commands[i]->name, commands[i]->purpose);
    puts("\n'serialdiag help COMMAND' describes a command, and so does its --help. -V or\n"
         "--version prints the version, and --library the path for LD_PRELOAD.");
}

static int print_library(void)
{
    AUTO_FREE char *library = NULL;
    AUTO_FREE char *path = NULL;
    if (print_error(find_library(&library)) || print_error(make_preloadable(library, &path)))
        return EXIT_FAILURE;
    puts(path);
    return EXIT_SUCCESS;
}

static const struct command *find_command(const char *name)
{
    for_each_registered(command, at)
        if (equal((*at)->name, name))
            return *at;
    return NULL;
}

static int refuse_command(const char *name)
{
    struct nearest nearest = {.typed = name};
    for_each_registered(command, at)
        if ((*at)->purpose)
            nearest_offer(&nearest, (*at)->name);
    static const char *const others[] = {"help", "--help", "--version", "--library"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        nearest_offer(&nearest, others[i]);
    AUTO_FREE char *complaint =
        format_string(*name == '-' ? "unknown option %s" : "unknown command '%s'", name);
    if (nearest.word)
        return usage_error("%s (did you mean '%s'?)", complaint, nearest.word);
    return usage_error("%s%s", complaint,
                       *name == '-' ? "" : " (to watch a program, put 'run --' before it)");
}

static int run_help(const char *name)
{
    if (!name || equal(name, "help") || *name == '-') {
        print_help();
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(name);
    if (!command || !command->help)
        return refuse_command(name);
    fputs(command->help, stdout);
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return usage_error("a command is needed");
    if (equal(argv[1], "--help") || equal(argv[1], "-h") || equal(argv[1], "help"))
        return run_help(argv[2]);
    if (equal(argv[1], "--version") || equal(argv[1], "-V")) {
        puts("serialdiag " SERIALDIAG_VERSION);
        return EXIT_SUCCESS;
    }
    if (equal(argv[1], "--library"))
        return print_library();
    current = find_command(argv[1]);
    return current ? current->run(argc - 1, argv + 1) : refuse_command(argv[1]);
}

int main(int argc, char **argv)
{
    /* With fast bins, glibc goes over each freed part of a large description a second time, to merge them. */
    mallopt(M_MXFAST, 0);
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error(error_from_errno("cannot write the output"));
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
