#include "config/wandb_sweep.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "config/wandb_parameters.h"
#include "config/yaml.h"
#include "core/search.h"
#include "core/sweep.h"
#include "core/wandb_config.h"

enum {
    USUAL_ETA = 3,
    LATEST_BAND = 1000000000
};

struct sweep_file {
    const struct node *root;
    const json_t *flags;
    struct layer *task;
    struct error *err;
};

bool is_sweep_file(const char *path)
{
    const char *ending = strrchr(path, '.') ?: "";

    return !strcasecmp(ending, ".yaml") || !strcasecmp(ending, ".yml");
}

/* NULL too for a key with nothing after it. */
static const struct node *given(const struct node *map, const char *key)
{
    const struct node *node = node_get(map, key);

    return node && node->kind != NODE_NULL ? node : NULL;
}

static bool has_metric(const struct sweep_file *file)
{
    return given(file->root, "metric") || search_of(file->flags).metric;
}

static int set(const struct sweep_file *file, const char *key, const char *text,
               const struct node *place)
{
    AUTO_NODE *value = node_new(NODE_TEXT, text, place->where);

    return layer_set(file->task, setting_find(key), value, file->err);
}

/* The first choice is W&B's default. NULL on error. */
static const char *read_choice(const struct sweep_file *file, const struct node *map,
                               const char *key, const char *const *choices)
{
    const struct node *node = given(map, key);
    AUTO_STRVEC list = {0};

    for (const char *const *choice = choices; *choice; choice++)
        if (!node || strcasecmp(*choice, node->text) == 0)
            return *choice;
    strvec_add_all(&list, choices);
    AUTO_FREE char *all = strvec_join(&list, " or ");
    return node_refuse(node, file->err, "stint cannot honour '%s: %s'; it takes %s", key,
                       node->text, all);
}

static int read_labels(const struct sweep_file *file)
{
    const char *const *pairs = WORDS("name", KEY(job_name), "description", KEY(note), "project",
                                     "WANDB_PROJECT", "entity", "WANDB_ENTITY");

    for (; *pairs; pairs += 2) {
        const struct node *node = given(file->root, *pairs);
        AUTO_FREE char *text = xstrdup(node ? node->text : "");
        AUTO_STRBUF escaped = {0};
        for (char *c = text; *c; c++) {
            *c = (char)((unsigned char)*c < ' ' ? ' ' : *c);
            strbuf_add(&escaped, *c == '$' ? "$$" : c, *c == '$' ? 2 : 1);
        }
        if (!*text_trim(text))
            continue;
        if (!setting_find(pairs[1]))
            json_set_text(json_ensure_object(file->task->values, KEY(env)), pairs[1], escaped.data);
        else if (set(file, pairs[1], text, node) < 0)
            return -1;
    }
    return 0;
}

static int read_metric(const struct sweep_file *file)
{
    const struct node *metric = given(file->root, "metric");
    const struct node *name = given(metric, "name");

    if (!metric)
        return 0;
    if (given(metric, "target"))
        return node_error(given(metric, "target"), file->err,
                          "stint cannot honour 'target', since no value ends a search; remove it, "
                          "and set a limit with run_cap or --budget");
    if (wandb_check_keys(metric, "metric", WORDS("name", "goal", "impute", "impute_while_running"),
                         file->err) < 0 ||
        !read_choice(file, metric, "impute", WORDS("worst")) ||
        !read_choice(file, metric, "impute_while_running", WORDS("false", "worst")))
        return -1;
    if (!name)
        return node_error(metric, file->err, "metric needs a name");
    const char *goal = read_choice(file, metric, "goal", WORDS(KEY(minimize), KEY(maximize)));
    return goal ? set(file, goal, name->text, name) : -1;
}

/*
 * Hyperband counts a metric's values. The ratio of the first two rungs is the share that goes on,
 * so bands that are counted down from `most` are rounded up at the first only.
 */
static int set_bands(const struct sweep_file *file, const struct node *rule, double first,
                     double most, double bands, double eta)
{
    AUTO_STRBUF text = {0};
    int count = 0;

    if (!(eta > 1))
        return node_error(rule, file->err, "eta takes a number above 1");
    for (; count < MIN(bands, MOST_RUNGS) && most / eta >= 1; count++)
        first = most /= eta;
    if (first < 1 || first * pow(eta, MAX(count, 2)) > LATEST_BAND)
        return node_error(rule, file->err,
                          "early_terminate needs min_iter, or max_iter and s, with bands from 1 "
                          "to %d",
                          LATEST_BAND);
    first = ceil(first - 1e-9);
    if (first * eta != floor(first * eta))
        return node_error(rule, file->err,
                          "stint cannot honour 'eta: %g' from a first band of %.0f; give a whole "
                          "number",
                          eta, first);
    for (int i = 0; i < MAX(count, 2); i++)
        strbuf_format(&text, "%s%.0f", i ? "," : COUNT_AXIS ":", ceil(first * pow(eta, i)));
    strbuf_add_text(&text, count ? "" : ",...");
    return set(file, KEY(early_stop), text.data, rule);
}

static int read_early_terminate(const struct sweep_file *file)
{
    const struct node *rule = given(file->root, "early_terminate");
    double first = 0;
    double most = 0;
    double bands = 0;
    double eta = USUAL_ETA;

    if (!rule)
        return 0;
    if (wandb_check_keys(rule, "early_terminate",
                         WORDS("type", "min_iter", "max_iter", "s", "eta", "strict"),
                         file->err) < 0 ||
        !read_choice(file, rule, "type", WORDS("hyperband")) ||
        !read_choice(file, rule, "strict", WORDS("false", "true")) ||
        wandb_read_number(rule, "min_iter", &first, file->err) < 0 ||
        wandb_read_number(rule, "max_iter", &most, file->err) < 0 ||
        wandb_read_number(rule, "s", &bands, file->err) < 0 ||
        wandb_read_number(rule, "eta", &eta, file->err) < 0)
        return -1;
    if (!has_metric(file))
        return node_error(rule, file->err, "early_terminate compares runs by a metric; add one");
    return set_bands(file, rule, most > 0 ? 0 : first, most, bands, eta);
}

static double grid_size(const struct sweep_file *file)
{
    AUTO_JSON *params = json_copy(spec_params(file->task->values));
    double size = 1;
    const char *name;
    json_t *items;

    json_object_update(params, spec_params(file->flags));
    json_object_foreach (params, name, items)
        size *= (double)sweep_value_count(items);
    return size;
}

static int read_run_cap(const struct sweep_file *file, const char *method)
{
    const struct node *place = given(file->root, "method");
    const struct node *cap = given(file->root, "run_cap");
    bool is_grid = text_equal(method, "grid");
    bool learns = text_equal(method, "bayes");
    long most = 0;

    if (cap && (!number_parse(cap->text, &most) || most < 1 || most > SWEEP_MAX_RUNS))
        return node_error(cap, file->err, "run_cap takes a whole number from 1 to %d",
                          SWEEP_MAX_RUNS);
    if (learns && !has_metric(file))
        return node_error(place, file->err, "bayes learns from a metric; add one");
    if (is_grid && (!cap || (double)most >= grid_size(file)))
        return 0;
    if (!cap && !spec_samples(file->flags))
        return node_error(place, file->err,
                          "with no run_cap, a %s sweep has no end; say how many runs with "
                          "--samples N",
                          method);
    if (is_grid && !spec_samples(file->flags))
        note("run_cap allows %ld of the grid's %.0f points, so they are picked at random", most,
             grid_size(file));
    if (cap && set(file, KEY(samples), cap->text, cap) < 0)
        return -1;
    return set(file, KEY(sampler), learns ? "bayes" : "random", place);
}

static int add_word(const struct sweep_file *file, const struct node *node, const char *word,
                    struct strvec *words)
{
    const struct node *program = given(file->root, "program");

    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        return node_error(node, file->err, "each word of command is plain text; quote this one");
    if (text_equal(word, "${program}") && !program)
        return node_error(node, file->err, "the command has ${program}, but no program is given");
    if (text_equal(word, "${program}"))
        word = program->text;
    else if (text_equal(word, "${interpreter}"))
        word = "python";
    else if (text_equal(word, "${env}"))
        word = "env";
    else if (text_after(word, "${") && text_ends_with(word, "}") && !wandb_is_macro(word) &&
             !text_after(word, "${envvar:"))
        return node_error(node, file->err, "stint cannot honour the macro %s", word);
    strvec_add(words, word);
    return 0;
}

static int read_command(const struct sweep_file *file, const struct strvec *rest)
{
    const struct node *command = given(file->root, "command");
    const struct node *program = given(file->root, "program");
    const char *const *usual = WORDS("${interpreter}", "${program}", "${args}");
    AUTO_STRVEC words = {0};

    if (command && (command->kind != NODE_LIST || !command->count))
        return node_error(command, file->err, "command takes a list of words");
    if (program && program->kind != NODE_TEXT)
        return node_error(program, file->err, "program takes the path of a script");
    for (size_t i = 0; command ? i < command->count : program && usual[i]; i++)
        if (add_word(file, command ? command->children[i] : program,
                     command ? command->children[i]->text : usual[i], &words) < 0)
            return -1;
    /* With nothing to set, it would only hide which program runs. */
    if (words.count > 1 && text_equal(words.items[0], "env") && !strpbrk(words.items[1], "=$") &&
        *words.items[1] != '-')
        strvec_remove(&words, 0);
    if (!words.count && !rest->count)
        return node_error(file->root, file->err,
                          "this sweep names no program; put its command after --");
    json_t *values = file->task->values;
    json_object_set_new(values, KEY(run), json_words(strvec_words(words.count ? &words : rest)));
    if (words.count)
        json_object_set_new(values, KEY(args), json_words(strvec_words(rest)));
    return set(file, KEY(pass_as), "wandb", file->root);
}

int wandb_sweep_read(struct layer *task, const char *path, const char *text, const json_t *flags,
                     const struct strvec *rest, struct error *err)
{
    AUTO_NODE *root = yaml_read(path, 1, text, strlen(text), err);
    struct sweep_file file = {root, flags, task, err};

    *task = layer_new();
    if (!root)
        return -1;
    if (!given(root, "method") || !given(root, "parameters"))
        return error_usage(err,
                           "%s is no W&B sweep file, since it has no '%s'; a program's own "
                           "arguments go after --",
                           path, given(root, "method") ? "parameters" : "method");
    const char *method = read_choice(&file, root, "method", WORDS("grid", "random", "bayes"));
    /* The last three change nothing about the runs. */
    if (!method ||
        wandb_check_keys(root, "a sweep file",
                         WORDS("program", "command", "method", "metric", "parameters", "run_cap",
                               "early_terminate", "name", "description", "project", "entity",
                               "controller", "apiVersion", "kind"),
                         err) < 0 ||
        wandb_parameters_read(task, given(root, "parameters"), text_equal(method, "grid"), err) < 0)
        return -1;
    return read_labels(&file) < 0 || read_metric(&file) < 0 || read_early_terminate(&file) < 0 ||
                   read_command(&file, rest) < 0
               ? -1
               : read_run_cap(&file, method);
}
