#include "platform/slurm/sbatch_options.h"

#include <string.h>

#include "base/text.h"

/* "name=" needs a value, "name?" may have one attached, and "X:" before it is its letter. */
static const char known[] =
    "A:account= acctg-freq= a:array= batch= bb= bbf= b:begin= D:chdir= cluster-constraint= "
    "M:clusters= cluster= comment= consolidate-segments C:constraint= container= container-id= "
    "contiguous S:core-spec= "
    "cores-per-socket= cpu-freq= cpus-per-gpu= c:cpus-per-task= deadline= delay-boot= "
    "d:dependency= m:distribution= e:error= x:exclude= exclusive? export= export-file= extra= "
    "B:extra-node-info= get-user-env? gid= gpu-bind= gpu-freq= G:gpus= gpus-per-node= "
    "gpus-per-socket= gpus-per-task= gres= gres-flags= h:help hint= H:hold ignore-pbs i:input= "
    "J:job-name= kill-on-invalid-dep= L:licenses= mail-type= mail-user= mcs-label= mem= mem-bind= "
    "mem-per-cpu= mem-per-gpu= mincpus= network= nice? k:no-kill? no-requeue F:nodefile= "
    "w:nodelist= N:nodes= n:ntasks= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= "
    "ntasks-per-socket= ntasks-per-tres= oom-kill-step? open-mode= o:output= O:overcommit "
    "s:oversubscribe parsable "
    "p:partition= power= prefer= priority= profile= propagate? q:qos= Q:quiet reboot requeue? "
    "reservation= resv-ports? segment= signal= sockets-per-node= spread-job spread-segments "
    "stepmgr switches= "
    "tasks-per-node= test-only thread-spec= threads-per-core= t:time= time-min= tmp= tres-bind= "
    "tres-per-task= uid= usage use-min-nodes v:verbose V:version W:wait wait-all-nodes= wckey= "
    "wrap= ";

struct known_option {
    const char *name; /* NULL if there is no such option. */
    size_t length;
    char takes; /* '=', '?' or ' '. */
};

/* By its letter, or else by its name or the start of no other. */
static struct known_option find_option(char letter, const char *name, size_t length)
{
    struct known_option found = {0};
    int matches = 0;

    for (const char *row = known; *row; row = strchr(row, ' ') + 1) {
        bool has_letter = row[1] == ':';
        struct known_option option = {.name = has_letter ? row + 2 : row};
        option.length = strcspn(option.name, "=? ");
        option.takes = option.name[option.length];
        bool fits = letter ? has_letter && row[0] == letter
                           : length <= option.length && strncmp(option.name, name, length) == 0;
        if (fits && (letter || length == option.length))
            return option;
        found = fits ? option : found;
        matches += fits;
    }
    return matches == 1 ? found : (struct known_option){0};
}

/* Returns how many words it took. An unknown option takes the next, unless that is an option. */
static int add_one(struct directives *list, struct known_option option, const char *word,
                   const char *attached, const char *next, const char *where, struct error *err)
{
    bool takes_next = !attached && (option.name ? option.takes == '=' : next && *next != '-');

    if (takes_next && !next)
        return error_usage(err, "%s: %s needs a value", where, word);
    struct directive *added = APPEND(list->items, list->count);
    added->name = option.name ? xstrndup(option.name, option.length) : NULL;
    added->value = xstrdup(takes_next ? next : attached);
    added->where = xstrdup(where);
    strvec_add_all(&added->words, WORDS(word, takes_next ? next : NULL));
    return 1 + takes_next;
}

int sbatch_read_option(struct directives *list, const char *const *words, const char *where,
                       struct error *err)
{
    const char *word = words[0];

    if (word[0] != '-' || !word[1] || text_equal(word, "--")) {
        AUTO_FREE char *printable = text_printable(word);
        return error_usage(err,
                           "%s: '%s' is not an option; quote a value that has spaces, and start a "
                           "comment with #",
                           where, printable);
    }
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        return add_one(list, find_option(0, word + 2, length), word,
                       word[2 + length] ? word + 3 + length : NULL, words[1], where, err);
    }
    for (const char *letter = word + 1;; letter++) {
        struct known_option option = find_option(*letter, "", 0);
        bool is_last = option.takes != ' ' || !letter[1];
        AUTO_FREE char *own = xformat("-%.*s", is_last ? (int)strlen(letter) : 1, letter);
        int taken = add_one(list, option, own, own[2] ? own + 2 : NULL, words[1], where, err);
        if (is_last)
            return taken;
    }
}
