#include "platform/slurm/script_header.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define BLANKS " \t\r\v\f"

enum {
    MOST_NOTES = 20
};

struct reader {
    struct script_header *header;
    const char *name;
    long line;
    long first_command; /* Its line, or 0. */
    long calls_sbatch;  /* Likewise. */
    struct strvec *words;
    struct strvec *places; /* Of each word. */
};

void script_header_free(struct script_header *header)
{
    directives_free(&header->directives);
    strvec_free(&header->foreign);
    strvec_free(&header->notes);
}

static void remark(struct reader *reader, const char *text)
{
    if (reader->header->notes.count < MOST_NOTES)
        strvec_format(&reader->header->notes, "%s:%ld: %s", reader->name, reader->line, text);
}

static const char *after_pasted_dash(const char *text)
{
    for (const char *const *dash = WORDS("\u2013", "\u2014", "\u2212"); *dash; dash++)
        if (text_after(text, *dash))
            return text_after(text, *dash);
    return NULL;
}

/* `options` is what follows #SBATCH. */
static char *repair_options(struct reader *reader, const char *options)
{
    struct strbuf out = {0};
    char quote = 0;

    for (const char *c = options; *c;) {
        bool at_word = !quote && (!out.length || isspace((unsigned char)out.data[out.length - 1]));
        const char *rest = at_word ? after_pasted_dash(c + (*c == '-')) : NULL;
        if (!quote && *c == '#') {
            strbuf_add_text(&out, c);
            break;
        }
        if (!quote && text_after(c, "\u00a0")) {
            remark(reader, "changed a no-break space to a space in the copy");
            strbuf_add_char(&out, ' ');
            c += strlen("\u00a0");
        } else if (rest) {
            const char *name = after_pasted_dash(rest) ? after_pasted_dash(rest) : rest;
            name += *name == '-';
            bool is_letter = *name && !isalpha((unsigned char)name[1]) && name == rest && *c != '-';
            remark(reader, "changed a pasted en-dash to plain dashes in the copy");
            strbuf_add_text(&out, is_letter ? "-" : "--");
            c = name;
        } else {
            if (*c == quote || (!quote && strchr("\"'", *c)))
                quote = (char)(quote ? '\0' : *c);
            strbuf_add_char(&out, *c++);
        }
    }
    return strbuf_take(&out);
}

/* NULL at the end of the line or at a comment. */
static char *next_word(const char **cursor, bool *unmatched)
{
    struct strbuf word = {0};
    const char *c = *cursor + strspn(*cursor, BLANKS);
    char quote = 0;

    for (bool escaped = false; *c && (quote || !strchr(BLANKS, *c)); c++) {
        if (!escaped && !quote && *c == '#')
            break;
        if (!escaped && (quote ? *c == quote : strchr("\"'", *c) != NULL))
            quote = (char)(quote ? '\0' : *c);
        else if (escaped || *c != '\\')
            strbuf_add_char(&word, *c);
        escaped = !escaped && *c == '\\';
    }
    *unmatched = quote;
    *cursor = c;
    return word.data;
}

static int read_options(struct reader *reader, const char *options, struct error *err)
{
    bool unmatched = false;

    for (char *word; !unmatched && (word = next_word(&options, &unmatched));) {
        const char *dollar = strchr(word, '$');
        strvec_add_owned(reader->words, word);
        strvec_format(reader->places, "%s:%ld", reader->name, reader->line);
        if (strcasecmp(word, "hetjob") == 0 || strcasecmp(word, "packjob") == 0)
            return error_usage(err,
                               "%s:%ld: heterogeneous jobs (%s) are not supported; submit this "
                               "one with sbatch",
                               reader->name, reader->line, word);
        if (dollar && (identifier_length(dollar + 1) || (dollar[1] && strchr("{(1", dollar[1]))))
            remark(reader, "warning: sbatch does not expand $VAR in a directive, and takes it as "
                           "it stands; give that option as a flag");
    }
    return unmatched ? error_usage(err, "%s:%ld: a quote is not closed", reader->name, reader->line)
                     : 0;
}

static bool submits_another(const char *line)
{
    const char *call = strstr(line, "sbatch");

    return call && (call == line || strchr(" \t(|`;/", call[-1])) &&
           strchr(" \t<", call[strlen("sbatch")]) &&
           !text_contains_any(line, WORDS("$0", "${0", "BASH_SOURCE", "echo \"", "echo '"));
}

static void read_other_line(struct reader *reader, const char *line)
{
    const char *start = line + strspn(line, BLANKS);

    if (strncasecmp(start, "#SBATCH", strlen("#SBATCH")) == 0) {
        AUTO_FREE char *late =
            xformat("warning: sbatch ignores this directive, which follows the first command "
                    "(line %ld)",
                    reader->first_command);
        remark(reader, reader->first_command ? late
                       : start != line ? "warning: sbatch ignores this directive, which is indented"
                                       : "warning: sbatch ignores this directive; write #SBATCH in "
                                         "upper case");
    } else if (text_after(line, "#PBS") || text_after(line, "#BSUB")) {
        /* stint makes the array, by the #SBATCH line that such a script must also have. */
        if (line[1] == 'P' ? !text_contains_any(line, WORDS(" -t", " -J"))
                           : !strstr(line, " -J") || !strchr(line, '['))
            strvec_add(&reader->header->foreign, line);
    } else if (*start && *start != '#') {
        reader->first_command = reader->first_command ? reader->first_command : reader->line;
        if (!reader->calls_sbatch && submits_another(start))
            reader->calls_sbatch = reader->line;
    }
}

static int read_lines(struct reader *reader, struct strbuf *text, struct error *err)
{
    AUTO_STRBUF original = *text;

    *text = (struct strbuf){0};
    for (const char *at = strbuf_text(&original); *at;) {
        AUTO_FREE char *line = xstrndup(at, strcspn(at, "\n"));
        const char *options = reader->first_command ? NULL : text_after(line, "#SBATCH");
        at += strlen(line);
        reader->line++;
        AUTO_FREE char *repaired = options ? repair_options(reader, options) : NULL;
        if (!options)
            read_other_line(reader, line);
        else if (read_options(reader, repaired, err) < 0)
            return -1;
        strbuf_format(text, "%s%s%s", options ? "#SBATCH" : line, options ? repaired : "",
                      *at ? "\n" : "");
        at += *at == '\n';
    }
    return 0;
}

static const struct other_format {
    const char *name;
    const char *prefix;
    /* Its letter, then sbatch's name, for each option that stint must know of to obey it. */
    const char *lost[5];
} schedulers[] = {
    {"PBS", "#PBS", {"tarray", "Jarray", "Njob-name", "ooutput", "eerror"}},
    {"Grid Engine", "#$", {"tarray"}},
    {"LSF", "#BSUB", {"Jjob-name", "ooutput", "eerror"}},
};

/* The sbatch option that would say what this line does, if the script lacks it. */
static const char *lost_option(const struct other_format *scheduler, const char *line,
                               const struct directives *own)
{
    /* LSF has an array in the job's name. */
    if (text_after(line, "#BSUB") && strstr(line, " -J") && strchr(line, '[') &&
        !directives_have(own, "array"))
        return "array";
    for (size_t i = 0; i < COUNT_OF(scheduler->lost) && scheduler->lost[i]; i++) {
        const char option[] = {' ', '-', scheduler->lost[i][0], '\0'};
        const char *at = strstr(line, option);
        /* LSF's -oo and -eo are its -o and -e. Grid Engine's -terse is no -t. */
        if (at && (at[3] == 'o' || !islower((unsigned char)at[3])) &&
            !directives_have(own, scheduler->lost[i] + 1))
            return scheduler->lost[i] + 1;
    }
    return NULL;
}

/* Fails if `text` has another scheduler's directive that would be lost. */
static int check_others(const char *name, const char *text, const struct directives *own,
                        struct error *err)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, directives_have(own, "ignore-pbs") ? "" : text, '\n');
    for (size_t line = 0; line < lines.count; line++) {
        for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
            if (!script_is_directive(lines.items[line], schedulers[i].prefix))
                continue;
            const char *lost = lost_option(&schedulers[i], lines.items[line], own);
            AUTO_FREE char *shown = text_printable(lines.items[line]);
            if (lost || !own->count)
                return error_usage(err,
                                   "%s:%zu: '%s' is a directive of %s, which stint does not "
                                   "follow; write it as #SBATCH%s%s",
                                   name, line + 1, shown, schedulers[i].name, lost ? " --" : "",
                                   lost ?: "");
        }
    }
    return 0;
}

int script_header_read(struct script_header *header, const char *name, struct strbuf *text,
                       struct error *err)
{
    AUTO_STRVEC words = {0};
    AUTO_STRVEC places = {0};
    struct reader reader = {.header = header, .name = name, .words = &words, .places = &places};

    /* Other schedulers need no #! line. */
    if (strlen(strbuf_text(text)) != text->length || !text_after(strbuf_text(text), "#!"))
        return check_others(name, strbuf_text(text), &header->directives, err)
                   ?: error_usage(
                          err,
                          "%s is not a batch script, which is text that starts with #! and an "
                          "interpreter; to run a program, put -- before it",
                          name);
    if (read_lines(&reader, text, err) < 0)
        return -1;
    if (reader.calls_sbatch && !words.count) {
        strvec_free(&header->notes);
        return error_usage(err,
                           "%s:%ld: this file has no directives of its own and only calls sbatch, "
                           "so stint would follow the wrong job; submit the script that it passes "
                           "to sbatch, with its variables as arguments or flags",
                           name, reader.calls_sbatch);
    }
    for (size_t i = 0; i < words.count;) {
        int taken =
            sbatch_read_option(&header->directives, strvec_words(&words) + i, places.items[i], err);
        if (taken < 0)
            return -1;
        i += (size_t)taken;
    }
    return check_others(name, strbuf_text(text), &header->directives, err);
}
