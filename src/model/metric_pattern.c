#include "model/metric_pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* regcomp writes out every repeat, so nested counts could take all memory. */
enum {
    LONGEST_PATTERN = 500,
    MOST_REPEATS = 2000,
    MOST_GROUPS = 32
};

struct translation {
    const char *at;
    struct strbuf posix;
    struct strbuf run; /* Plain characters in a row, outside any group. */
    struct strbuf longest_run;
    bool has_alternatives;
    long depth;
    long repeats;
    size_t groups;
    size_t value_group;
};

static void translation_free(struct translation *self)
{
    strbuf_free(&self->posix);
    strbuf_free(&self->run);
    strbuf_free(&self->longest_run);
}

static void end_run(struct translation *self)
{
    if (self->run.length > self->longest_run.length) {
        strbuf_set_length(&self->longest_run, 0);
        strbuf_add_text(&self->longest_run, self->run.data);
    }
    strbuf_set_length(&self->run, 0);
}

static void add_plain(struct translation *self, char c)
{
    strbuf_format(&self->posix, "%s%c", strchr(".[\\()*+?{|^$", c) ? "\\" : "", c);
    if (!self->depth)
        strbuf_add_char(&self->run, c);
}

static const char *class_members(char letter)
{
    return letter == 'd'   ? "0-9"
           : letter == 's' ? "[:space:]"
           : letter == 'w' ? "[:alnum:]_"
                           : NULL;
}

static int refuse_escape(char letter, struct error *err)
{
    if (!letter)
        return error_usage(err, "it ends in a backslash; write \\\\ for the character");
    return error_usage(err, "\\%c is not supported there; use \\d, \\s, \\w, \\S or [...]", letter);
}

static int translate_escape(struct translation *self, struct error *err)
{
    char letter = *self->at++;
    const char *members = class_members((char)tolower((unsigned char)letter));

    if (letter == 't' || (letter && !isalnum((unsigned char)letter))) {
        add_plain(self, *(letter == 't' ? "\t" : &letter));
        return 0;
    }
    end_run(self);
    if (members)
        strbuf_format(&self->posix, "[%s%s]", isupper((unsigned char)letter) ? "^" : "", members);
    else if (letter == 'b' || letter == 'B')
        strbuf_format(&self->posix, "\\%c", letter);
    else
        return refuse_escape(letter, err);
    return 0;
}

/* POSIX has no escapes between brackets, but it can name any character there as [.c.]. */
static int translate_brackets(struct translation *self, struct error *err)
{
    end_run(self);
    strbuf_add_text(&self->posix, *self->at == '^' ? "[^" : "[");
    self->at += *self->at == '^';
    for (const char *first = self->at; *self->at != ']' || self->at == first; self->at++) {
        const char *class_end = text_after(self->at, "[:") ? strstr(self->at, ":]") : NULL;
        if (!*self->at)
            return error_usage(err, "a [ is never closed; write \\[ for the character");
        if (class_end) {
            strbuf_add(&self->posix, self->at, (size_t)(class_end + 2 - self->at));
            self->at = class_end + 1;
        } else if (*self->at != '\\') {
            strbuf_format(&self->posix, *self->at == '[' ? "[.%c.]" : "%c", *self->at);
        } else if (class_members(*++self->at)) {
            strbuf_add_text(&self->posix, class_members(*self->at));
        } else if (*self->at == 't' || (*self->at && !isalnum((unsigned char)*self->at))) {
            strbuf_format(&self->posix, "[.%c.]", *self->at == 't' ? '\t' : *self->at);
        } else {
            return refuse_escape(*self->at, err);
        }
    }
    strbuf_add_char(&self->posix, *self->at++);
    return 0;
}

static int translate_group(struct translation *self, struct error *err)
{
    bool captures = !text_after(self->at, "?:");

    if (text_after(self->at, "?P<") && strchr(self->at, '>'))
        self->at = strchr(self->at, '>') + 1;
    else if (!captures)
        self->at += strlen("?:");
    else if (*self->at == '?')
        return error_usage(err, "flags and look-arounds are not supported; match that text "
                                "outside the group, or use \\b");
    end_run(self);
    strbuf_add_char(&self->posix, '(');
    self->depth++;
    if (++self->groups >= MOST_GROUPS)
        return error_usage(err, "it has more than %d groups", MOST_GROUPS - 1);
    if (captures && !self->value_group)
        self->value_group = self->groups;
    return 0;
}

/* The length of "3}" or "1,4}"; 0 where the brace before it is only a character. */
static size_t count_length(const char *text)
{
    size_t length = strspn(text, "0123456789,");

    return length && text[length] == '}' ? length + 1 : 0;
}

static int translate_repeat(struct translation *self, char c, struct error *err)
{
    size_t length = c == '{' ? count_length(self->at) : 0;
    long most = c == '+' ? 2 : 1;

    for (size_t i = 0; i < length; i++) {
        long count = strtol(self->at + i, NULL, 10);
        most = MAX(most, MIN(count, MOST_REPEATS + 1));
    }
    self->repeats *= most;
    if (self->repeats > MOST_REPEATS)
        return error_usage(err, "it repeats too much; use * in place of counts");
    /* The character before it may now be absent. */
    strbuf_set_length(&self->run, self->run.length - (self->run.length > 0));
    end_run(self);
    strbuf_add(&self->posix, self->at - 1, length + 1);
    self->at += length;
    if (*self->at == '?')
        return error_usage(err, "lazy repeats such as *? are not supported; say what may stand "
                                "between, as in [^=]*");
    return 0;
}

static int translate_next(struct translation *self, struct error *err)
{
    char c = *self->at++;

    if (c == '\\')
        return translate_escape(self, err);
    if (c == '[')
        return translate_brackets(self, err);
    if (c == '(')
        return translate_group(self, err);
    if (strchr("*+?", c) || (c == '{' && count_length(self->at)))
        return translate_repeat(self, c, err);
    if (c == ')' && self->depth-- == 0)
        return error_usage(err, "a ) closes nothing; write \\) for the character");
    if (!strchr(").|^$", c)) {
        add_plain(self, c);
        return 0;
    }
    self->has_alternatives = self->has_alternatives || (c == '|' && !self->depth);
    end_run(self);
    strbuf_add_char(&self->posix, c);
    return 0;
}

int metric_pattern_compile(struct metric_pattern *pattern, const char *text, struct error *err)
{
    CLEANUP(translation_free) struct translation translation = {.at = text, .repeats = 1};
    char reason[100];

    *pattern = (struct metric_pattern){0};
    if (strlen(text) > LONGEST_PATTERN || strpbrk(text, "\r\n"))
        return error_usage(err, "it must be one line of at most %d characters", LONGEST_PATTERN);
    while (*translation.at)
        if (translate_next(&translation, err) < 0)
            return -1;
    end_run(&translation);
    if (translation.depth)
        return error_usage(err, "a ( is never closed; write \\( for the character");
    if (!translation.value_group)
        return error_usage(err, "it needs a group around the number, as in 'loss=(\\S+)'");
    int code = regcomp(&pattern->regex, translation.posix.data, REG_EXTENDED);
    if (code != 0) {
        regerror(code, &pattern->regex, reason, sizeof reason);
        return error_usage(err, "%s", reason);
    }
    pattern->compiled = true;
    pattern->group = translation.value_group;
    pattern->literal =
        xstrdup(translation.has_alternatives ? "" : strbuf_text(&translation.longest_run));
    return 0;
}

void metric_pattern_free(struct metric_pattern *pattern)
{
    if (pattern->compiled)
        regfree(&pattern->regex);
    free(pattern->literal);
    *pattern = (struct metric_pattern){0};
}

bool metric_pattern_match(const struct metric_pattern *pattern, const char *line, double *value)
{
    regmatch_t groups[MOST_GROUPS];
    const regmatch_t *group = &groups[pattern->group];
    char *rest;

    if (!strstr(line, pattern->literal) ||
        regexec(&pattern->regex, line, pattern->group + 1, groups, 0) != 0 || group->rm_so < 0)
        return false;
    AUTO_FREE char *text = xstrndup(line + group->rm_so, (size_t)(group->rm_eo - group->rm_so));
    *value = strtod(text, &rest);
    if (rest == text)
        return false;
    /* "0.4," and "12ms" are numbers. "1,024", "00:12" and "info" only start like one. */
    bool goes_on = *rest && strchr(",:.", *rest) && isdigit((unsigned char)rest[1]);
    return !goes_on && !(isalpha((unsigned char)rest[-1]) && isalnum((unsigned char)*rest));
}
