#include "plugins/environment/parallel.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/platform.h"
#include "os/elf.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/environment/calls.h"
#include "plugins/environment/locked.h"

enum {
    LONGEST_IMPORTS = 1 << 16
};

/* These run one of their arguments. */
static const char *const wrappers[] = {
    "env",     "exec", "time", "timeout", "nice",  "nohup",      "stdbuf", "numactl",
    "taskset", "nsys", "uv",   "pixi",    "conda", "micromamba", "poetry", NULL};

static const struct launcher launchers[] = {
    {"torchrun", {"--nproc-per-node", "--nproc_per_node"}},
    {"torch.distributed.run", {"--nproc-per-node", "--nproc_per_node"}},
    {"torch.distributed.launch", {"--nproc-per-node", "--nproc_per_node"}},
    {"accelerate", {"--num_processes", "--num-processes"}},
    {"deepspeed", {"--num_gpus"}},
    {"horovodrun", {"-np", "--num-proc"}},
    {"mpirun*", {"-n", "-np", "--np"}},
    {"mpiexec*", {"-n", "-np", "--np"}},
};

static const struct launcher *launcher_named(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (fnmatch(launchers[i].name, path_name(word), 0) == 0)
            return &launchers[i];
    EACH_PLATFORM (platform)
        if (platform->launcher.count_options[0] &&
            text_equal(platform->launcher.name, path_name(word)))
            return &platform->launcher;
    return NULL;
}

static long count_in(const char *text, const struct strvec *env)
{
    long count;

    if (*text == '$') {
        text += 1 + (text[1] == '{');
        AUTO_FREE char *name = xstrndup(text, identifier_length(text));
        text = env_get(env, name) ?: "";
    } else if (text_equal(text, "gpu")) {
        text = env_get(env, "STINT_GPUS") ?: "";
    }
    return number_parse(text, &count) && count ? count : LONG_MAX;
}

static long workers_of(const struct launcher *launcher, const char *const *words,
                       const struct strvec *env)
{
    for (const char *count; *words; words++)
        if ((count = option_take(&words, launcher->count_options)))
            return count_in(count, env);
    /* torchrun starts one by default, and the others one for each GPU or CPU. */
    return text_after(launcher->name, "torch") ? 1 : LONG_MAX;
}

static enum mpi_library library_of(const char *path)
{
    AUTO_STRVEC names = {0};

    elf_needed_libraries(path, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        /* MPI 5's standard interface, behind which either may stand. */
        if (text_after(name, "libmpi_abi.so"))
            return MPI_ANY;
        if (fnmatch("libmpi*.so.[248]0", name, 0) == 0 || text_after(name, "libopen_mpi.so"))
            return MPI_OPEN_MPI;
        if (fnmatch("libmpi*.so.12", name, 0) == 0 && !strstr(name, "cray"))
            return MPI_MPICH;
    }
    return MPI_UNSEEN;
}

/* An import that is indented may be one that the program can do without. */
static bool imports_mpi(const char *source)
{
    AUTO_FREE char *lines = xformat("\n%s", source);

    return text_contains_any(lines, WORDS("\nfrom mpi4py import MPI", "\nimport mpi4py.MPI",
                                          "\nfrom mpi4py.MPI ", "; from mpi4py import MPI"));
}

static void note_mpi(struct parallelism *found, enum mpi_library library, const char *name)
{
    if (found->mpi || !library)
        return;
    found->mpi = library;
    found->mpi_program = xstrdup(path_name(name));
}

static void look_at_python(struct parallelism *found, const char *const *words, const char *folder,
                           const struct strvec *env)
{
    const char *const *word = words + 1;
    AUTO_STRBUF source = {0};

    while (*word && **word == '-' && word[1] && words_find(WORDS("-c", "-m"), *word) < 0)
        word++;
    if (!*word || !**word)
        return;
    if (text_equal(*word, "-c") && word[1]) {
        note_mpi(found, imports_mpi(word[1]) ? MPI_ANY : MPI_UNSEEN, words[0]);
        return;
    }
    bool is_module = text_equal(*word, "-m") && word[1];
    const struct launcher *launcher = is_module ? launcher_named(word[1]) : NULL;
    AUTO_FREE char *name = is_module ? xformat("%s.py", word[1]) : xstrdup(*word);
    for (char *dot; is_module && (dot = strchr(name, '.')) != strrchr(name, '.');)
        *dot = '/';
    AUTO_FREE char *path = path_join(folder, name);
    if (launcher)
        found->workers = MAX(found->workers, workers_of(launcher, word, env));
    else if (is_module && text_after(word[1], "mpi4py"))
        note_mpi(found, MPI_ANY, word[1]);
    else if (file_size(path) && file_read_part(path, 0, LONGEST_IMPORTS, &source, NULL) == 0)
        note_mpi(found, imports_mpi(strbuf_text(&source)) ? MPI_ANY : MPI_UNSEEN, name);
}

static void look_at_call(struct parallelism *found, const struct call *call,
                         const struct strvec *env)
{
    bool is_wrapped = false;

    for (const char *const *word = strvec_words(&call->words); *word; word++) {
        const struct launcher *launcher = launcher_named(*word);
        if (launcher) {
            found->workers = MAX(found->workers, workers_of(launcher, word, env));
            return;
        }
        if (text_after(path_name(*word), "python") || text_ends_with(*word, ".py")) {
            look_at_python(found, text_ends_with(*word, ".py") ? WORDS("python", *word) : word,
                           call->folder, env);
            return;
        }
        if (words_find(wrappers, path_name(*word)) >= 0) {
            is_wrapped = true;
        } else if (**word != '-' && (*word)[identifier_length(*word)] != '=') {
            AUTO_FREE char *path = strchr(*word, '/') ? path_join(call->folder, *word)
                                                      : path_search(*word, env_get(env, "PATH"));
            note_mpi(found, path && file_size(path) ? library_of(path) : MPI_UNSEEN, *word);
            if (!is_wrapped)
                return;
        }
    }
}

struct parallelism parallelism_of(const struct strvec *command, const char *folder,
                                  const struct strvec *env)
{
    struct parallelism found = {0};
    AUTO_CALLS calls = {0};

    calls_read_here(&calls, command, folder);
    for (size_t i = 0; i < calls.count; i++)
        look_at_call(&found, &calls.items[i], env);
    return found;
}

void parallelism_free(struct parallelism *found)
{
    free(found->mpi_program);
}
