#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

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
    int given_up;
};

struct regex *regex_new(const char *text, enum regex_use use, struct error *err)
{
    uint32_t options = PCRE2_NEVER_UTF | PCRE2_DUPNAMES | PCRE2_MULTILINE;
    PCRE2_UCHAR reason[256] = "it needs a group around the number, as in 'loss=(\\S+)'";
    uint32_t groups = 0;
    int failure;
    size_t at;

    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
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

bool regex_match(struct regex *regex, const char *text, size_t length)
{
    PCRE2_SPTR bytes = (PCRE2_SPTR)text;

    if (regex->given_up >= MOST_GIVING_UP)
        return false;
    int result = pcre2_match(regex->code, bytes, length, 0, 0, regex->match, regex->limits);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result =
            pcre2_match(regex->code, bytes, length, 0, PCRE2_NO_JIT, regex->match, regex->limits);
    regex->given_up += result < PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool regex_group(const struct regex *regex, size_t *start, size_t *end)
{
    const size_t *spans = pcre2_get_ovector_pointer(regex->match);

    *start = spans[2];
    *end = spans[3];
    return *start != PCRE2_UNSET;
}

bool regex_gave_up(const struct regex *regex)
{
    return regex->given_up;
}
