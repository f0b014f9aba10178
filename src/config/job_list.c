#include "config/job_list.h"

#include <string.h>

#include "base/text.h"
#include "config/yaml.h"

/* "{ make; }" is a shell group, but a brace and a quote start an object. */
static bool looks_like_json(const char *line)
{
    const char *next = line + 1 + strspn(line + 1, " \t");

    return (*line == '{' && *next && strchr("\"'}", *next)) ||
           (*line == '[' && (!*next || *next == '{'));
}

/* YAML has no surrogate pairs, which Python's json.dumps writes for an emoji. */
static void join_surrogates(char *line)
{
    for (char *c = line; (c = strchr(c, '\\')) && c[1]; c += 2) {
        if (c[1] != 'u' || strnlen(c, 12) < 12 || !strchr("dD", c[2]))
            continue;
        AUTO_FREE char *quoted = xformat("[\"%.12s\"]", c);
        AUTO_JSON *decoded = json_read(quoted, strlen(quoted));
        const char *character = json_text_at(decoded, 0);
        if (strlen(character) == 4) {
            memcpy(c, character, 4);
            memmove(c + 4, c + 12, strlen(c + 12) + 1);
        }
    }
}

/* JSON is YAML, and that reader keeps 1e-3 as typed and knows each column. */
static int read_object(struct layer *job, const char *name, size_t number, char *line,
                       struct error *err)
{
    json_error_t problem;
    AUTO_JSON *checked = json_loads(line, JSON_DECODE_INT_AS_REAL, &problem);

    if (*line == '[')
        return error_usage(err,
                           "%s:%zu:1: expected one JSON object on each line, not a list of them",
                           name, number);
    if (!checked)
        return error_usage(err, "%s:%zu:%d: %s; write one JSON object on each line", name, number,
                           problem.column, problem.text);
    join_surrogates(line);
    AUTO_NODE *map = yaml_read(name, number, line, strlen(line), err);
    if (!map || layer_read(job, map, err) < 0 || layer_forbid_sweeps(job, err) < 0)
        return -1;
    if (!spec_run(job->values) || json_is_null(spec_run(job->values)))
        return node_error(map, err, "this job has no command; add \"run\"");
    return layer_forbid(job, WHOLE, "holds for the whole list; give it as a flag", err);
}

/* As other languages write one. "//bin/true" is an odd path, but a real one. */
static bool is_foreign_comment(const char *line)
{
    AUTO_FREE char *first = xstrndup(line, strcspn(line, " \t"));

    if (text_after(line, "//"))
        return !strchr(first + strspn(first, "/"), '/');
    return words_find(WORDS("/*", "/**", "*/", "--", ";", ";;", "%", "<!--", "REM"), first) >= 0;
}

static int read_job(struct layer *job, const char *name, size_t number, char *line,
                    struct error *err)
{
    if (looks_like_json(line))
        return read_object(job, name, number, line, err);

    AUTO_FREE char *where = xformat("%s:%zu:1", name, number);
    AUTO_NODE *command = node_new(NODE_TEXT, line, where);
    size_t length = strlen(line);
    if (text_after(line, "```") || text_after(line, "~~~") || text_equal(line, "---"))
        return node_error(command, err, "this line is Markdown, not a command; remove it");
    if (is_foreign_comment(line))
        return node_error(command, err,
                          "this line would be run as a command; start a comment with #");
    if (line[length - 1] == '\\' && (length < 2 || line[length - 2] != '\\'))
        return node_error(command, err,
                          "this line ends in a backslash, but each line is a job of its own; join "
                          "it with the next");
    return layer_set(job, setting_find(KEY(run)), command, err);
}

int job_list_read(const char *name, const struct strbuf *text, job_visitor *visit, void *context,
                  struct error *err)
{
    const char *cursor = strbuf_text(text);
    size_t jobs = 0;

    if (strlen(cursor) != text->length)
        return error_usage(err, "%s holds a NUL byte; expected text with one job on each line",
                           name);
    for (size_t number = 1; *cursor; number++) {
        size_t length = strcspn(cursor, "\n");
        size_t indent = strspn(cursor, " \t");
        AUTO_FREE char *line = xstrndup(cursor + indent, length - indent);
        cursor += length + (cursor[length] == '\n');
        if (!*line || *line == '#')
            continue;
        AUTO_LAYER job = layer_new();
        if (read_job(&job, name, number, line, err) < 0 || visit(&job, context, err) < 0)
            return -1;
        jobs++;
    }
    return jobs ? 0 : error_usage(err, "%s lists no jobs", name);
}
