#include "plugins/environment/locked.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "plugins/environment/locked_build.h"

enum {
    PROBE_TIMEOUT = 300
};

/* Folders are paths within the project. */
struct choice {
    const struct locked_tool *tool;
    struct environment_request *wanted;
    struct tool_demand demand;
    char *member;   /* The nearest folder with a manifest. */
    bool is_varied; /* One environment may not serve every call. */
};

static void choice_free(struct choice *choice)
{
    strvec_free(&choice->demand.options);
    string_replace(&choice->demand.folder, NULL);
    string_replace(&choice->member, NULL);
}

const char *option_take(const char *const **words, const char *const *names)
{
    for (; *names; names++) {
        const char *rest = text_after(**words, *names);
        if (rest && *rest == '=')
            return rest + 1;
        if (rest && !*rest && (*words)[1])
            return *++*words;
    }
    return NULL;
}

/* The nearest folder from `start` upwards with one of these files, or NULL. */
static char *find_upwards(const struct stage_request *request, const char *start,
                          const char *const *names)
{
    const char *project = plan_project(request->plan);

    for (AUTO_FREE char *folder = xstrdup(start); path_below(project, folder);
         string_replace(&folder, path_parent(folder))) {
        for (const char *const *name = names; *name; name++) {
            AUTO_FREE char *path = path_join(folder, *name);
            if (locked_file_exists(request, path_below(project, path)))
                return xstrdup(path_below(project, folder));
        }
        if (text_equal(folder, project))
            break;
    }
    return NULL;
}

static void read_call(struct choice *choice, const struct call *call, const char *const *words)
{
    struct tool_demand *demand = &choice->demand;
    bool ran = demand->runs;

    string_replace(&demand->folder, xstrdup(call->folder));
    demand->runs = false;
    choice->tool->read_call(words, demand);
    AUTO_FREE char *member =
        find_upwards(choice->wanted->request, demand->folder, choice->tool->manifests);
    const char *inside = path_below(plan_project(choice->wanted->request->plan), demand->folder);
    if (demand->runs &&
        ((inside && strpbrk(inside, "${")) || (ran && !text_equal(member, choice->member))))
        choice->is_varied = true;
    if (demand->runs && !choice->member)
        choice->member = TAKE(member);
    demand->runs = demand->runs || ran;
}

static void read_calls(struct choice *choice)
{
    const struct calls *calls = choice->wanted->calls;

    for (const struct call *call = calls->items; call && call < calls->items + calls->count; call++)
        for (size_t i = 0; i < call->words.count; i++)
            if (text_equal(path_name(call->words.items[i]), choice->tool->name))
                read_call(choice, call, strvec_words(&call->words) + i + 1);
    for (size_t i = 0; i < choice->demand.options.count; i++)
        choice->is_varied = choice->is_varied || strpbrk(choice->demand.options.items[i], "${`");
}

static json_t *links_to_own(const struct choice *choice)
{
    const struct manifest *code = choice->wanted->request->code;
    AUTO_FREE char *part = xformat("/%s/", choice->tool->own_folder);
    json_t *links = json_array();

    for (const struct item *item = code->items; item && item < code->items + code->count; item++) {
        if (item->kind != ITEM_LINKED && item->kind != ITEM_SYMLINK)
            continue;
        AUTO_FREE char *framed = xformat("/%s/", item->path);
        if (strstr(framed, part) && path_stays_inside(item->path) &&
            !text_equal(path_name(item->path), "config.toml"))
            json_array_append_new(links, json_text(item->path));
    }
    json_array_append_new(choice->wanted->kept, links);
    return links;
}

static bool tool_is_here(const struct choice *choice)
{
    AUTO_FREE char *script = xformat("exec 3>/dev/null\n%s\nstint_find_tool %s",
                                     choice->wanted->preamble, choice->tool->name);
    AUTO_RESULT result = {0};

    return command_run(
               &(struct command){.argv = WORDS("bash", "-c", script), .timeout = PROBE_TIMEOUT},
               &result, NULL) == 0;
}

static int build(struct choice *choice, struct locked_project *found, struct error *err)
{
    const struct stage_request *request = choice->wanted->request;
    AUTO_FREE char *start = path_join(plan_project(request->plan), choice->member);
    AUTO_FREE char *locked = find_upwards(request, start, WORDS(choice->tool->lock));

    if (!locked && found->activates)
        return error_usage(err, "%s: %s has no %s; '%s lock' writes one", choice->tool->name, start,
                           choice->tool->lock, choice->tool->name);
    found->use = LOCKED_BUILT;
    found->root = request_keep(choice->wanted, locked ? locked : choice->member);
    struct locked_build what = {.tool = choice->tool->name,
                                .lock = choice->tool->lock,
                                .manifests = choice->tool->manifests,
                                .variables = choice->tool->variables,
                                .member = choice->member,
                                .options = strvec_words(&choice->demand.options)};
    return locked_build(&what, choice->wanted, found, err);
}

static int prepare_named(struct choice *choice, struct locked_project *found, struct error *err)
{
    const struct environment_request *wanted = choice->wanted;
    const char *name = choice->tool->name;
    const char *written = json_get_text(wanted->settings, name);
    AUTO_FREE char *start = text_equal(written, "true")
                                ? plan_submit_folder(wanted->request->plan)
                                : request_locate(wanted, name, written, err);

    if (!start)
        return -1;
    if (spec_container(wanted->settings))
        return error_usage(err, "%s: a container has its own packages; add them to its image",
                           name);
    if (json_array_size(spec_requirements(wanted->settings)))
        return error_usage(err, "%s and requirements are both set; '%s add' puts them in %s", name,
                           name, choice->tool->lock);
    if (choice->demand.manages || choice->is_varied)
        return error_usage(err,
                           "%s is set, so all runs share one environment, but the command installs "
                           "or chooses its own; drop that, or the setting",
                           name);
    const char *inside = path_below(plan_project(wanted->request->plan), start);
    if (!inside || (*inside && !locked_file_exists(wanted->request, inside)))
        return error_usage(err, "%s: the project has no %s; give true, or the path of its %s", name,
                           written, choice->tool->lock);
    string_replace(&choice->member, find_upwards(wanted->request, start, choice->tool->manifests));
    if (!choice->member)
        return error_usage(err, "%s: there is no %s in %s; '%s init' writes one", name,
                           choice->tool->manifests[0], start, name);
    found->activates = true;
    return build(choice, found, err);
}

static int prepare_unnamed(struct choice *choice, struct locked_project *found, struct error *err)
{
    const json_t *settings = choice->wanted->settings;
    const struct locked_tool *tool = choice->tool;
    const struct tool_demand *demand = &choice->demand;
    const char *moving = tool->moving_variable;
    bool has_own = json_array_size(found->links) || (moving && env_own(moving));
    bool in_container = spec_container(settings);
    bool may_share = !json_get_text(settings, tool->name) && !in_container;

    if (moving && json_object_get(spec_env(settings), moving))
        return 0;
    if (!demand->manages && (demand->keeps || !demand->runs)) {
        found->use = has_own && !in_container ? LOCKED_AS_IS : LOCKED_UNUSED;
        return 0;
    }
    if (may_share && !demand->manages && !choice->is_varied && choice->member &&
        tool_is_here(choice))
        return build(choice, found, err);
    found->use = LOCKED_PRIVATE;
    if (may_share && (choice->member || demand->manages))
        note("each run will have %s make an environment of its own, since %s", tool->name,
             demand->manages     ? "the command installs one; with run alone they share it"
             : choice->is_varied ? "they may not all want the same"
                                 : "it is not on PATH here");
    return 0;
}

int locked_prepare(const struct locked_tool *tool, struct environment_request *wanted,
                   const char *const *options, struct locked_project *found, struct error *err)
{
    CLEANUP(choice_free) struct choice choice = {.tool = tool, .wanted = wanted};
    bool is_named = setting_is_on(wanted->settings, tool->name);

    /* In place, the tool does as it would at a prompt. */
    if (!is_named && !code_is_installable(wanted->request->code))
        return 0;
    strvec_add_all(&choice.demand.options, options);
    read_calls(&choice);
    found->links = links_to_own(&choice);
    int result = (is_named ? prepare_named : prepare_unnamed)(&choice, found, err);
    if (found->use == LOCKED_UNUSED || found->use == LOCKED_AS_IS)
        found->links = NULL;
    return result;
}

void locked_drop_links(const struct locked_project *project, const struct assignment *run)
{
    for (size_t i = 0; run->frozen && i < json_array_size(project->links); i++) {
        AUTO_FREE char *path = path_join(run->folder, json_text_at(project->links, i));
        AUTO_FREE char *target = file_read_link(path);
        /* An earlier attempt, or another node, may have put the link to the built one there. */
        if (target && !(project->prefix && path_below(project->prefix, target)))
            unlink(path);
    }
}

int locked_enter_built(const struct locked_project *project, const struct assignment *run,
                       struct strvec *env, struct error *err)
{
    /* Else the tool would make an empty one, and run the program in that. */
    if (!file_is_folder(project->prefix))
        return error_set(err, "%s cannot see %s; if it was removed, 'stint rerun' builds it again",
                         host_name(), project->prefix);
    env_set(env, "STINT_BUILT_FROM", run->frozen ? project->source : NULL);
    return 0;
}
