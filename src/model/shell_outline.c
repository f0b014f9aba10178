#include "model/shell_outline.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/path.h"

enum {
    MOST_DEPTH = 64
};

static const char word_ends[] = " \t\n;&|()<>";

/* What the pipelines of a list inherit. */
struct place {
    long parent;
    size_t parent_place;
    bool is_tested;
    bool is_process;
    bool in_loop;
    bool in_substitution;
};

struct reader {
    const char *text;
    const char *at;
    struct shell_outline *outline;
    struct place place;
    struct strvec here_documents; /* Yet to be passed: '-' or ' ', '"' or ' ', the last line. */
    int depth;
    bool failed;
};

static void read_list(struct reader *in, struct place place);
static void skip_until(struct reader *in, char open, char close);

/* Every loop ends at the end of the text. */
static void fail(struct reader *in)
{
    in->failed = true;
    in->at += strlen(in->at);
}

static bool take(struct reader *in, const char *symbol)
{
    const char *after = text_after(in->at, symbol);

    in->at = after ? after : in->at;
    return after;
}

static void skip_blanks(struct reader *in)
{
    while (take(in, " ") || take(in, "\t") || take(in, "\\\n")) {
    }
    if (*in->at == '#')
        in->at = strchrnul(in->at, '\n');
}

static void skip_here_document(struct reader *in, const char *entry)
{
    for (bool found = false; *in->at && !found;) {
        const char *line = in->at + (entry[0] == '-' ? strspn(in->at, "\t") : 0);
        const char *end = strchrnul(line, '\n');
        found = text_after(line, entry + 2) == end;
        in->at = end + (*end != '\0');
        /* The next line is joined to this one, so it is not the last. */
        if (entry[1] != '"' && end > line && end[-1] == '\\' && strchr("\n", *in->at) == NULL &&
            text_after(in->at + strspn(in->at, "\t"), entry + 2))
            fail(in);
    }
}

static void skip_lines(struct reader *in)
{
    for (skip_blanks(in); take(in, "\n"); skip_blanks(in)) {
        for (size_t i = 0; i < in->here_documents.count; i++)
            skip_here_document(in, in->here_documents.items[i]);
        strvec_free(&in->here_documents);
    }
}

static bool at_keyword(const struct reader *in, const char *keyword)
{
    const char *after = text_after(in->at, keyword);

    return after && (strchr(word_ends, *after) || text_after(after, "\\\n"));
}

static bool take_keyword(struct reader *in, const char *keyword)
{
    skip_blanks(in);
    return at_keyword(in, keyword) && take(in, keyword);
}

static void expect(struct reader *in, const char *closer)
{
    if (!(*closer == ')' ? take(in, closer) : take_keyword(in, closer)))
        fail(in);
}

static void skip_quoted(struct reader *in, char close, bool has_escapes)
{
    while (*in->at && *in->at != close)
        in->at += has_escapes && *in->at == '\\' && in->at[1] ? 2 : 1;
    if (*in->at)
        in->at++;
    else
        fail(in);
}

static void skip_arithmetic(struct reader *in)
{
    skip_until(in, '(', ')');
    expect(in, ")");
}

static void read_substitution(struct reader *in)
{
    struct place inner = in->place;
    struct strvec outer = in->here_documents;

    in->here_documents = (struct strvec){0};
    inner.in_substitution = inner.is_process = true;
    read_list(in, inner);
    expect(in, ")");
    if (in->here_documents.count)
        fail(in);
    strvec_free(&in->here_documents);
    in->here_documents = outer;
}

/* One character, or a whole quotation or expansion. */
static void skip_piece(struct reader *in, bool in_quotes)
{
    if (text_after(in->at, "$[") || text_after(in->at, "${ ") || text_equal(in->at, "\\"))
        fail(in);
    else if (take(in, "$(("))
        skip_arithmetic(in);
    else if (take(in, "$("))
        read_substitution(in);
    else if (take(in, "${"))
        skip_until(in, 0, '}');
    else if (take(in, "`"))
        skip_quoted(in, '`', true);
    else if (!in_quotes && take(in, "$'"))
        skip_quoted(in, '\'', true);
    else if (!in_quotes && take(in, "'"))
        skip_quoted(in, '\'', false);
    else if (!in_quotes && take(in, "\""))
        skip_until(in, 0, '"');
    else
        in->at += *in->at == '\\' || text_after(in->at, "$$") ? 2 : 1;
}

static void skip_until(struct reader *in, char open, char close)
{
    if (++in->depth > MOST_DEPTH)
        fail(in);
    for (int level = 0; *in->at && (*in->at != close || level--); skip_piece(in, close == '"'))
        level += *in->at == open;
    if (*in->at)
        in->at++;
    else
        fail(in);
    in->depth--;
}

static bool skip_word(struct reader *in);

static void skip_array(struct reader *in)
{
    if (++in->depth > MOST_DEPTH)
        fail(in);
    do
        skip_lines(in);
    while (skip_word(in));
    expect(in, ")");
    in->depth--;
}

static bool skip_word(struct reader *in)
{
    const char *start = in->at;

    for (;;) {
        bool has_begun = in->at > start;
        if (take(in, "<(") || take(in, ">("))
            read_substitution(in);
        else if (has_begun && in->at[-1] == '=' && take(in, "("))
            skip_array(in);
        else if (has_begun && strchr("?*+@!", in->at[-1]) && take(in, "("))
            skip_until(in, '(', ')');
        else if (strchr(word_ends, *in->at))
            return has_begun;
        else
            skip_piece(in, false);
    }
}

static char *without_quotes(const char *start, const char *end)
{
    struct strbuf plain = {0};

    for (char quote = 0; start < end; start++) {
        bool escapes = *start == '\\' && start + 1 < end &&
                       (!quote || (quote == '"' && strchr("\"\\$`\n", start[1])));
        if (escapes && *++start == '\n')
            continue;
        if (!escapes && (quote ? *start == quote : *start == '"' || *start == '\''))
            quote = (char)(quote ? 0 : *start);
        else
            strbuf_add_char(&plain, *start);
    }
    return strbuf_take(&plain);
}

static bool skip_redirection(struct reader *in)
{
    const char *symbol = in->at + strspn(in->at, "0123456789");

    symbol += text_after(symbol, "&>") != NULL;
    if ((*symbol != '<' && *symbol != '>') || symbol[1] == '(')
        return false;
    in->at = symbol;
    bool is_here = !take(in, "<<<") && take(in, "<<");
    bool strips_tabs = is_here && take(in, "-");
    if (in->at == symbol)
        in->at += symbol[1] && strchr(">&|", symbol[1]) ? 2 : 1;
    skip_blanks(in);
    const char *target = in->at;
    if (!skip_word(in))
        fail(in);
    if (is_here) {
        AUTO_FREE char *last = without_quotes(target, in->at);
        bool is_quoted = strlen(last) < (size_t)(in->at - target);
        strvec_format(&in->here_documents, "%c%c%s", strips_tabs ? '-' : ' ', is_quoted ? '"' : ' ',
                      last);
        for (long i = in->place.parent; i >= 0; i = in->outline->pipelines[i].parent)
            in->outline->pipelines[i].has_here_document = true;
    }
    return true;
}

static void read_condition(struct reader *in, struct place place, const char *closer)
{
    place.is_tested = true;
    read_list(in, place);
    expect(in, closer);
}

static void read_if(struct reader *in, struct place place)
{
    do {
        read_condition(in, place, "then");
        read_list(in, place);
    } while (take_keyword(in, "elif"));
    if (take_keyword(in, "else"))
        read_list(in, place);
    expect(in, "fi");
}

static void skip_words(struct reader *in)
{
    do
        skip_blanks(in);
    while (skip_word(in));
}

static void skip_loop_head(struct reader *in)
{
    skip_blanks(in);
    if (take(in, "((")) {
        skip_arithmetic(in);
    } else {
        skip_word(in);
        skip_lines(in);
        if (take_keyword(in, "in"))
            skip_words(in);
    }
    skip_blanks(in);
    take(in, ";");
    skip_lines(in);
    expect(in, "do");
}

static void read_case(struct reader *in, struct place place)
{
    skip_blanks(in);
    skip_word(in);
    skip_lines(in);
    expect(in, "in");
    for (skip_lines(in); *in->at && !at_keyword(in, "esac"); skip_lines(in)) {
        take(in, "(");
        do
            skip_words(in);
        while (take(in, "|"));
        expect(in, ")");
        read_list(in, place);
        if (!take(in, ";;&") && !take(in, ";;") && !take(in, ";&"))
            break;
    }
    expect(in, "esac");
}

static void skip_test(struct reader *in)
{
    for (skip_lines(in); *in->at && !at_keyword(in, "]]"); skip_lines(in))
        if (!skip_word(in))
            in->at++;
    expect(in, "]]");
}

/* False if none starts here. */
static bool read_compound(struct reader *in, struct shell_command *command)
{
    struct place place = in->place;
    bool is_while = take_keyword(in, "while") || take_keyword(in, "until");

    command->form = COMMAND_COMPOUND;
    if (is_while || take_keyword(in, "for") || take_keyword(in, "select")) {
        place.in_loop = true;
        place.is_process = false;
        if (is_while)
            read_condition(in, place, "do");
        else
            skip_loop_head(in);
        read_list(in, place);
        expect(in, "done");
    } else if (take_keyword(in, "if")) {
        read_if(in, place);
    } else if (take_keyword(in, "case")) {
        read_case(in, place);
    } else if (take_keyword(in, "{")) {
        read_list(in, place);
        expect(in, "}");
    } else if (at_keyword(in, "[[") || text_after(in->at, "((")) {
        *command = (struct shell_command){.start = command->start, .name = xstrndup(in->at, 2)};
        in->at += 2;
        (*command->name == '[' ? skip_test : skip_arithmetic)(in);
    } else if (take(in, "(")) {
        command->form = COMMAND_SUBSHELL;
        place.is_process = true;
        read_list(in, place);
        expect(in, ")");
    } else {
        command->form = COMMAND_SIMPLE;
        return false;
    }
    return true;
}

static void take_name(struct shell_command *command, const char *start, const char *end)
{
    AUTO_FREE char *word = without_quotes(start, end);
    const char *after = word + identifier_length(word);
    bool assigns = after > word && (*after == '=' || text_after(after, "+="));

    if (!assigns &&
        (!command->name || words_find(WORDS("env", "sudo", "command", "git"), command->name) >= 0))
        string_replace(&command->name, xstrdup(path_name(word)));
}

/* The words and redirections that make a simple command, or that follow a compound one. */
static void read_words(struct reader *in, struct shell_command *command, bool takes_words)
{
    for (;;) {
        command->end = (size_t)(in->at - in->text);
        skip_blanks(in);
        const char *start = in->at;
        if (skip_redirection(in))
            continue;
        if (!takes_words || !skip_word(in))
            return;
        if (!command->name)
            command->prefix_length = (size_t)(start - in->text) - command->start;
        take_name(command, start, in->at);
        size_t count = command->words.count;
        *APPEND(command->word_starts, count) = (size_t)(start - in->text);
        strvec_add_owned(&command->words, without_quotes(start, in->at));
    }
}

static void read_definition(struct reader *in, struct shell_command *command)
{
    struct shell_command body = {0};

    skip_blanks(in);
    if (take(in, "(")) {
        skip_blanks(in);
        expect(in, ")");
    }
    skip_lines(in);
    in->place.in_loop = in->place.is_process = true;
    in->place.is_tested = false;
    if (!read_compound(in, &body))
        fail(in);
    free(body.name);
    command->form = COMMAND_DEFINITION;
    read_words(in, command, false);
}

static struct shell_command read_command(struct reader *in)
{
    struct shell_command command = {.start = (size_t)(in->at - in->text)};

    if (take_keyword(in, "function")) {
        skip_blanks(in);
        const char *name = in->at;
        skip_word(in);
        take_name(&command, name, in->at);
        read_definition(in, &command);
    } else {
        bool is_simple = !read_compound(in, &command);
        read_words(in, &command, is_simple);
        if (is_simple && *in->at == '(')
            read_definition(in, &command);
    }
    command.name = command.name ? command.name : xstrdup("");
    /* An alias can stand for anything, a pipe included. */
    if (command.end == command.start || words_find(WORDS("alias", "coproc"), command.name) >= 0)
        fail(in);
    return command;
}

static bool take_pipe(struct reader *in)
{
    if (text_after(in->at, "||") || !(take(in, "|&") || take(in, "|")))
        return false;
    skip_lines(in);
    return true;
}

static size_t read_pipeline(struct reader *in, struct place place, size_t statement)
{
    struct shell_outline *outline = in->outline;
    size_t index = outline->count;
    bool is_negated = false;

    *APPEND(outline->pipelines, outline->count) =
        (struct shell_pipeline){.start = (size_t)(in->at - in->text),
                                .parent = place.parent,
                                .parent_place = place.parent_place,
                                .statement = statement,
                                .in_loop = place.in_loop,
                                .in_substitution = place.in_substitution};
    for (;;) {
        if (take_keyword(in, "!"))
            is_negated = true;
        else if (take_keyword(in, "time"))
            take_keyword(in, "-p");
        else
            break;
    }
    struct place outer = in->place;
    place.parent = (long)index;
    place.is_process = false;
    do {
        place.parent_place = outline->pipelines[index].count;
        in->place = place;
        /* Reading it may move the pipelines. */
        struct shell_command command = read_command(in);
        struct shell_pipeline *own = &outline->pipelines[index];
        *APPEND(own->members, own->count) = command;
        own->end = command.end;
    } while (take_pipe(in));
    in->place = outer;
    outline->pipelines[index].is_negated = is_negated;
    outline->pipelines[index].is_tested = is_negated || place.is_tested;
    return index;
}

/* Gives each of its pipelines as `pipeline`. */
#define STATEMENT_FOREACH(outline, first)                                                          \
    for (struct shell_pipeline *pipeline = (outline)->pipelines + (first);                         \
         pipeline < (outline)->pipelines + (outline)->count; pipeline++)                           \
        if (pipeline->statement == (first))

/* Pipelines joined by && and ||. Returns the last. */
static size_t read_statement(struct reader *in, struct place place)
{
    size_t first = in->outline->count;

    for (;; skip_lines(in)) {
        size_t last = read_pipeline(in, place, first);
        if (take(in, "||")) {
            STATEMENT_FOREACH (in->outline, first)
                pipeline->is_tested = true;
        } else if (!take(in, "&&")) {
            in->outline->pipelines[last].ends_statement = true;
            bool in_background = take(in, "&");
            STATEMENT_FOREACH (in->outline, first)
                pipeline->in_background = in_background;
            return last;
        }
    }
}

static bool at_list_end(const struct reader *in)
{
    for (const char *const *closer = WORDS("}", "then", "elif", "else", "fi", "do", "done", "esac");
         *closer; closer++)
        if (at_keyword(in, *closer))
            return true;
    return !*in->at || *in->at == ')' || text_after(in->at, ";;") || text_after(in->at, ";&");
}

static bool passes_status_on(const struct reader *in, const struct shell_pipeline *pipeline)
{
    AUTO_FREE char *text = without_quotes(in->text + pipeline->start, in->text + pipeline->end);

    return words_find(WORDS("exit", "exit $?", "return", "return $?"), text) >= 0;
}

static void read_list(struct reader *in, struct place place)
{
    struct shell_outline *outline = in->outline;
    long last = -1;
    size_t deciding = 0;

    if (++in->depth > MOST_DEPTH)
        fail(in);
    for (skip_lines(in); !at_list_end(in); skip_lines(in)) {
        size_t first = outline->count;
        bool is_first = last < 0;
        last = (long)read_statement(in, place);
        if (is_first || !passes_status_on(in, &outline->pipelines[first]))
            deciding = first;
        if (!at_list_end(in) && !outline->pipelines[last].in_background && *in->at != '\n' &&
            !take(in, ";"))
            fail(in);
    }
    in->depth--;
    if (last < 0)
        return;
    outline->pipelines[last].ends_process = place.is_process;
    STATEMENT_FOREACH (outline, deciding)
        pipeline->gives_status = !pipeline->is_tested && !pipeline->in_background &&
                                 !(place.in_substitution && place.is_process);
}

/* What stands inside `a` of `a || b` is tested too, which is known only once `a` has been read. */
static void inherit_tests(struct shell_outline *outline)
{
    for (struct shell_pipeline *own = outline->pipelines;
         own && own < outline->pipelines + outline->count; own++) {
        const struct shell_pipeline *parent =
            own->parent < 0 ? NULL : &outline->pipelines[own->parent];
        if (parent && parent->members[own->parent_place].form != COMMAND_DEFINITION)
            own->is_tested = own->is_tested || parent->is_tested;
    }
}

bool shell_outline_read(struct shell_outline *outline, const char *script)
{
    struct reader in = {.text = script, .at = script, .outline = outline};

    *outline = (struct shell_outline){0};
    read_list(&in, (struct place){.parent = -1, .is_process = true});
    strvec_free(&in.here_documents);
    if (in.failed || *in.at) {
        shell_outline_free(outline);
        return false;
    }
    inherit_tests(outline);
    return true;
}

void shell_outline_free(struct shell_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        for (size_t j = 0; j < outline->pipelines[i].count; j++) {
            struct shell_command *command = &outline->pipelines[i].members[j];
            free(command->name);
            free(command->word_starts);
            strvec_free(&command->words);
        }
        free(outline->pipelines[i].members);
    }
    free(outline->pipelines);
    *outline = (struct shell_outline){0};
}
