#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

enum {
    MOST_STEPS = 1000000,
    MOST_DEPTH = 20000,
    MOST_HEAP_KB = 8192,
    MOST_GIVING_UP = 100 /* After so many texts it tries no more. */
};

struct regex {
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    size_t group[2];
    bool seeks_longest;
    int given_up;
};

/* In a pattern that reads a pattern: passes over an escape or a [class]. */
#define OR_SKIP "|(?:\\\\.|\\[\\^?]?(?:\\[:\\w+:]|\\\\.|[^]])*+])(*SKIP)(*F)"

/* What Python or grep reads in one way, and PCRE2 in another or not at all. */
static const struct {
    const char *find;
    const char *replacement;
    bool only_in_search;
} respellings[] = {
    {"\\{(?=,\\d*})" OR_SKIP, "{0", false},
    {"\\[(?=([.:=])[^]]*\\1])" OR_SKIP, "[\\", false},
    {"[*+?]+\\*" OR_SKIP, "*", false},
    {"\\(\\?P<(?![^\\W\\d]\\w{0,31}>)[^>]*>" OR_SKIP, "(", false},
    {"\\\\([<>])" OR_SKIP, "[[:$1:]]", true},
    {"(\\((?:\\\\.|\\[.[^]]*]|(?1)|[^)])*+\\))(*SKIP)(*F)|\\)" OR_SKIP, "\\)", true},
};

/* The number of places where `find` was replaced. */
static int replace_all(char **text, const char *find, const char *replacement)
{
    int code;
    size_t at;
    size_t room = 4 * strlen(*text) + 1;
    AUTO_FREE char *result = xcalloc(room, 1);
    pcre2_code *finder = pcre2_compile((PCRE2_SPTR)find, strlen(find), 0, &code, &at, NULL);
    int count = pcre2_substitute(finder, (PCRE2_SPTR)*text, strlen(*text), 0,
                                 PCRE2_SUBSTITUTE_GLOBAL, NULL, NULL, (PCRE2_SPTR)replacement,
                                 strlen(replacement), (PCRE2_UCHAR *)result, &room);

    pcre2_code_free(finder);
    if (count > 0)
        string_replace(text, TAKE(result));
    return count;
}

struct regex *regex_new(const char *text, enum regex_use use, struct error *err)
{
    AUTO_FREE char *spelled = xstrdup(text);
    uint32_t options = PCRE2_NEVER_UTF | PCRE2_DUPNAMES | PCRE2_MULTILINE;
    PCRE2_UCHAR reason[256] = "it needs a group around the number, as in 'loss=(\\S+)'";
    uint32_t groups = 0;
    int failure;
    size_t at;

    for (size_t i = 0; i < COUNT_OF(respellings); i++)
        if (use == REGEX_SEARCH || !respellings[i].only_in_search)
            replace_all(&spelled, respellings[i].find, respellings[i].replacement);
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)spelled, strlen(spelled),
                      options | (use == REGEX_SEARCH ? PCRE2_CASELESS : 0), &failure, &at, NULL);
    if (pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups) < 0)
        pcre2_get_error_message(failure, reason, sizeof reason);
    if (!code || (use == REGEX_CAPTURE && !groups)) {
        pcre2_code_free(code);
        error_usage(err, "%s", reason);
        return NULL;
    }
    struct regex *regex = xcalloc(1, sizeof *regex);
    regex->code = code;
    regex->match = pcre2_match_data_create(2, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    regex->seeks_longest = use == REGEX_CAPTURE &&
                           replace_all(&spelled, "\\||\\)[*+?{]" OR_SKIP, "$0") &&
                           !replace_all(&spelled, "([*+?]|\\d,?})\\?" OR_SKIP, "$0");
    pcre2_set_match_limit(regex->limits, MOST_STEPS);
    pcre2_set_depth_limit(regex->limits, MOST_DEPTH);
    pcre2_set_heap_limit(regex->limits, MOST_HEAP_KB);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* Where that is forbidden, it is interpreted. */
    return regex;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    free(regex);
}

static bool try_match(struct regex *self, PCRE2_SPTR text, size_t start, size_t end, uint32_t how)
{
    int result = pcre2_match(self->code, text, end, start, how, self->match, self->limits);

    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        return try_match(self, text, start, end, how | PCRE2_NO_JIT);
    if (result >= 0)
        memcpy(self->group, pcre2_get_ovector_pointer(self->match) + 2, sizeof self->group);
    self->given_up += result < PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool regex_match(struct regex *regex, const char *text, size_t length)
{
    const size_t *span = pcre2_get_ovector_pointer(regex->match);
    PCRE2_SPTR bytes = (PCRE2_SPTR)text;
    int workspace[1000];

    if (regex->given_up >= MOST_GIVING_UP || !try_match(regex, bytes, 0, length, 0))
        return false;
    /* PCRE2's other matcher knows how long a match can be, but not where its groups are. */
    size_t end = span[1];
    if (regex->seeks_longest && end < length &&
        pcre2_dfa_match(regex->code, bytes, length, span[0], PCRE2_ANCHORED, regex->match,
                        regex->limits, workspace, COUNT_OF(workspace)) >= 0 &&
        span[1] > end)
        try_match(regex, bytes, span[0], span[1],
                  PCRE2_ANCHORED | PCRE2_ENDANCHORED | (span[1] < length ? PCRE2_NOTEOL : 0));
    return true;
}

bool regex_group(const struct regex *regex, size_t *start, size_t *end)
{
    *start = regex->group[0];
    *end = regex->group[1];
    return *start != PCRE2_UNSET;
}

bool regex_gave_up(const struct regex *regex)
{
    return regex->given_up;
}
