#include "core/shell_outline.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/path.h"

enum {
    MOST_DEPTH = 64
};

static const char word_ends[] = " \t\n;&|()<>";

struct reader {
    const char *text;
    const char *at;
    struct shell_outline outline;
    struct strvec here_documents; /* Yet to be passed: '-' or ' ', '"' or ' ', the last line. */
    int depth;
    bool failed;
};

static void read_list(struct reader *in, const char *closer);
static void skip_until(struct reader *in, char open, char close);

static size_t offset(const struct reader *in)
{
    return (size_t)(in->at - in->text);
}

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

static void skip_to(struct reader *in, const char *end, enum quoting quoting)
{
    memset(in->outline.quoting + offset(in), (int)quoting, (size_t)(end - in->at));
    in->at = end;
}

static void skip_blanks(struct reader *in)
{
    while (take(in, " ") || take(in, "\t") || take(in, "\\\n")) {
    }
    if (*in->at == '#')
        skip_to(in, strchrnul(in->at, '\n'), VERBATIM);
}

static void skip_here_document(struct reader *in, const char *entry)
{
    for (bool found = false; *in->at && !found;) {
        const char *line = in->at + (entry[0] == '-' ? strspn(in->at, "\t") : 0);
        const char *end = strchrnul(line, '\n');
        found = text_after(line, entry + 2) == end;
        skip_to(in, end + (*end != '\0'), entry[1] == '"' ? VERBATIM : EXPANDED);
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

static bool take_keyword(struct reader *in, const char *keyword)
{
    skip_blanks(in);
    const char *after = text_after(in->at, keyword);
    return after && strchr(word_ends, *after) && take(in, keyword);
}

static bool take_any_keyword(struct reader *in, const char *const *keywords)
{
    while (*keywords && !take_keyword(in, *keywords))
        keywords++;
    return *keywords;
}

static void skip_quoted(struct reader *in, char close, enum quoting quoting)
{
    const char *end = in->at;

    while (*end && *end != close)
        end += quoting != SINGLE_QUOTED && *end == '\\' && end[1] ? 2 : 1;
    skip_to(in, end, quoting);
    if (!take(in, (char[]){close, '\0'}))
        fail(in);
}

/* One character, or a whole quotation or expansion. */
static void skip_piece(struct reader *in, bool in_quotes)
{
    if (text_after(in->at, "$((") && take(in, "$("))
        skip_until(in, '(', ')');
    else if (take(in, "$["))
        skip_until(in, '[', ']');
    else if (take(in, "$("))
        read_list(in, ")");
    else if (take(in, "${"))
        skip_until(in, 0, '}');
    else if (take(in, "`"))
        skip_quoted(in, '`', EXPANDED);
    else if (!in_quotes && take(in, "$'"))
        skip_quoted(in, '\'', DOLLAR_QUOTED);
    else if (!in_quotes && take(in, "'"))
        skip_quoted(in, '\'', SINGLE_QUOTED);
    else if (!in_quotes && take(in, "\""))
        skip_until(in, 0, '"');
    else if (*in->at == '\\' && in->at[1])
        skip_to(in, in->at + 2, VERBATIM);
    else if (!take(in, "$$"))
        in->at++;
}

static void skip_until(struct reader *in, char open, char close)
{
    if (++in->depth > MOST_DEPTH)
        fail(in);
    for (int level = 0; *in->at && (*in->at != close || level--); skip_piece(in, close == '"'))
        level += *in->at == open;
    if (!take(in, (char[]){close, '\0'}))
        fail(in);
    in->depth--;
}

static bool skip_word(struct reader *in)
{
    const char *start = in->at;

    for (;;) {
        if (take(in, "<(") || take(in, ">(") ||
            (in->at > start && in->at[-1] == '=' && take(in, "(")))
            read_list(in, ")");
        else if (in->at > start && strchr("?*+@!", in->at[-1]) && take(in, "("))
            skip_until(in, '(', ')');
        else if (strchr(word_ends, *in->at))
            return in->at > start;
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
    }
    return true;
}

/* For what holds no command: the inside of [[ ]], and the head and patterns of a case. */
static void skip_past(struct reader *in, const char *closer)
{
    for (skip_lines(in); !(*closer == ')' ? take(in, ")") : take_keyword(in, closer));
         skip_lines(in)) {
        if (!*in->at)
            return fail(in);
        in->at += !skip_word(in);
    }
}

static void read_case(struct reader *in)
{
    skip_past(in, "in");
    for (skip_lines(in); !in->failed && !take_keyword(in, "esac"); skip_lines(in)) {
        skip_past(in, ")");
        read_list(in, "esac");
    }
}

/* False if none starts here. */
static bool read_compound(struct reader *in)
{
    if (take_keyword(in, "while") || take_keyword(in, "until")) {
        read_list(in, "done");
    } else if (take_keyword(in, "for") || take_keyword(in, "select")) {
        skip_past(in, "do");
        read_list(in, "done");
    } else if (take_keyword(in, "if")) {
        read_list(in, "fi");
    } else if (take_keyword(in, "case")) {
        read_case(in);
    } else if (take_keyword(in, "{")) {
        read_list(in, "}");
    } else if (take_keyword(in, "[[")) {
        skip_past(in, "]]");
    } else if (text_after(in->at, "((") && take(in, "(")) {
        skip_until(in, '(', ')');
    } else if (take(in, "(")) {
        read_list(in, ")");
    } else {
        return false;
    }
    return true;
}

static void read_command(struct reader *in, struct shell_statement *statement)
{
    struct shell_command command = {0};

    while (take_any_keyword(in, WORDS("!", "time"))) {
    }
    statement->last_start = offset(in);
    bool defines = take_keyword(in, "function") && (skip_blanks(in), skip_word(in));
    statement->ends_simply = !defines && !read_compound(in);
    for (;;) {
        statement->end = offset(in);
        skip_blanks(in);
        const char *start = in->at;
        if (skip_redirection(in))
            continue;
        if (!statement->ends_simply || !skip_word(in))
            break;
        size_t count = command.words.count;
        *APPEND(command.word_starts, count) = (size_t)(start - in->text);
        strvec_add_owned(&command.words, without_quotes(start, in->at));
    }
    if (command.words.count)
        *APPEND(in->outline.commands, in->outline.count) = command;
    if (take(in, "()") || take(in, "( )") || defines) {
        skip_lines(in);
        if (!read_compound(in))
            fail(in);
        statement->ends_simply = false;
        statement->end = offset(in);
        while (skip_blanks(in), skip_redirection(in)) {
        }
    }
    if (statement->end == statement->last_start)
        fail(in);
}

static void read_statement(struct reader *in)
{
    struct shell_statement statement = {.start = offset(in)};

    for (read_command(in, &statement);; read_command(in, &statement)) {
        if (take(in, "&&") || take(in, "||"))
            statement.ends_in_pipe = false;
        else if (take(in, "|&") || take(in, "|"))
            statement.ends_in_pipe = in->outline.has_pipe = true;
        else
            break;
        skip_lines(in);
    }
    if (take(in, "&"))
        statement.after_ampersand = offset(in);
    else if (*in->at == ';' && !text_after(in->at, ";;") && !text_after(in->at, ";&"))
        in->at++;
    *APPEND(in->outline.statements, in->outline.statement_count) = statement;
}

static bool take_closer(struct reader *in, const char *closer)
{
    const char *start = in->at;

    if (!text_equal(closer, "esac"))
        return !*closer ? !*in->at : *closer == ')' ? take(in, ")") : take_keyword(in, closer);
    /* This one is left for read_case. */
    if (take_keyword(in, "esac"))
        return (in->at = start), true;
    return take(in, ";;&") || take(in, ";;") || take(in, ";&");
}

static void read_list(struct reader *in, const char *closer)
{
    if (++in->depth > MOST_DEPTH)
        fail(in);
    for (skip_lines(in); !in->failed && !take_closer(in, closer); skip_lines(in))
        if (!take_any_keyword(in, WORDS("then", "elif", "else", "do")))
            read_statement(in);
    in->depth--;
}

struct shell_outline shell_outline_read(const char *script)
{
    struct reader in = {.text = script, .at = script};

    in.outline.quoting = xcalloc(strlen(script) + 1, 1);
    read_list(&in, "");
    strvec_free(&in.here_documents);
    if (in.failed)
        in.outline.statement_count = 0;
    return in.outline;
}

const struct shell_statement *shell_outline_last(const struct shell_outline *outline)
{
    return outline->statement_count ? &outline->statements[outline->statement_count - 1] : NULL;
}

void shell_outline_free(struct shell_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        free(outline->commands[i].word_starts);
        strvec_free(&outline->commands[i].words);
    }
    free(outline->commands);
    free(outline->statements);
    free(outline->quoting);
}

size_t shell_call_find(const struct strvec *words, size_t *shell)
{
    if (!words->count || words_find(WORDS("echo", "printf"), words->items[0]) >= 0)
        return 0;
    for (size_t at = 0; at < words->count; at++) {
        bool has_script = false;
        size_t i = at + 1;
        if (words_find(WORDS("bash", "sh", "dash", "zsh", "ksh"), path_name(words->items[at])) < 0)
            continue;
        for (; i < words->count && strspn(words->items[i], "-+"); i++) {
            const char *letters = text_after(words->items[i], "--") ? "" : words->items[i];
            has_script = has_script || strchr(letters, 'c');
            i += strpbrk(letters, "oO") != NULL;
        }
        if (shell)
            *shell = at;
        if (has_script && i < words->count)
            return i;
    }
    return 0;
}
