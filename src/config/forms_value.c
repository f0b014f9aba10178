#include "config/forms_value.h"

#include <string.h>

#include "base/text.h"
#include "core/forms.h"
#include "core/hydra.h"

static int add_form(json_t *forms, const char *name, const char *form, const struct node *node,
                    struct error *err)
{
    bool is_usual = text_equal(name, EVERY_OTHER);
    AUTO_FREE char *advice = suggestion(form, WORDS(FORM_NAMES));

    if (!is_usual && !hydra_is_name(name))
        return node_error(node, err, "'%s' under pass_as is neither a parameter's name nor \"*\"",
                          name);
    if (node->kind != NODE_TEXT)
        return node_error(node, err,
                          "pass_as takes a form such as flags or none; quote a template, as in "
                          "'--{name}={value}'");
    if (!form_is_valid(form))
        return node_error(node, err,
                          "pass_as takes flags, hydra, switch, words, wandb, none or a template "
                          "such as '--{name}={value}', not '%s'%s",
                          form, advice);
    if (is_usual && strchr(form, '{') && !strstr(form, "{value}"))
        return node_error(node, err, "'%s' would pass no values; add {value}", form);
    json_set_text(forms, name, form);
    return 0;
}

json_t *forms_value_read(const struct node *node, struct error *err)
{
    AUTO_JSON *forms = json_object();
    AUTO_FREE char *name = xstrndup(node->text, strcspn(node->text, "="));
    const char *own = hydra_is_name(name) || text_equal(name, EVERY_OTHER)
                          ? text_after(node->text + strlen(name), "=")
                          : NULL;

    if (node->kind != NODE_MAP &&
        add_form(forms, own ? name : EVERY_OTHER, own ?: node->text, node, err) < 0)
        return NULL;
    for (size_t i = 0; i < node->count; i += 2) {
        const struct node *form = node->children[i + 1];
        if (add_form(forms, node->children[i]->text, form->text, form, err) < 0)
            return NULL;
    }
    return forms_merge(NULL, forms);
}
