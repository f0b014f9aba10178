#include "client/view/command_line.h"

#include <string.h>

#include "base/text.h"
#include "client/view/table.h"
#include "core/command.h"
#include "core/shell_outline.h"
#include "core/template.h"
#include "store/assignment.h"

static void add_exports(struct strbuf *out, const struct assignment *run, const char *command)
{
    AUTO_STRVEC env = {0};
    const char *key;
    json_t *value;

    assignment_export(run, &env);
    for (size_t i = 0; i < env.count; i++) {
        AUTO_FREE char *name = xstrndup(env.items[i], strcspn(env.items[i], "="));
        bool is_parameter = json_object_get(run->params, name);
        if (is_parameter ? command_form(run->settings, name) != NULL : !strstr(command, name))
            continue;
        strbuf_format(out, "export %s=", name);
        shell_quote(out, env.items[i] + strlen(name) + 1);
        strbuf_add_text(out, "; ");
    }
    json_object_foreach (spec_env(run->settings), key, value) {
        AUTO_FREE char *word = template_to_shell(json_string_value(value) ?: "", run->params);
        if (strstr(command, key))
            strbuf_format(out, "export %s=%s; ", key, word);
    }
}

void command_line_print(const char *label, const struct submission *sub, long index)
{
    CLEANUP(assignment_free)
    struct assignment run =
        assignment_new(sub->store, &sub->plan, &sub->journal, (long)sub->journal.count, index);
    AUTO_FACTS facts = attempt_facts(attempts_last(&sub->runs[index - 1].attempts));
    AUTO_STRBUF start = {0};
    AUTO_STRVEC lines = {0};

    json_object_update(run.params, facts.params);
    AUTO_FREE char *command = run_command_text(run.settings, run.params);
    AUTO_OUTLINE outline = shell_outline_read(command);
    const struct shell_statement *last = shell_outline_last(&outline);
    if (spec_strict(run.settings) && (outline.statement_count > 1 || outline.has_pipe))
        strbuf_add_text(&start, "set -eo pipefail; ");
    add_exports(&start, &run, command);
    /* The subshell keeps all this out of the user's own. */
    AUTO_FREE char *text = !start.length ? xstrdup(command)
                                         : xformat("(%s%s%s)", start.data, command,
                                                   last && !command[last->end] ? "" : "\n");
    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        if (i)
            print_line("%s", lines.items[i]);
        else
            print_line("  %-10s %s", label, lines.items[i]);
    }
}
