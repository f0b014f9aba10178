#include "base/secrets.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define GAPS " \t\r\n\"'=;&?,"

enum {
    SHORTEST_SECRET = 3,
    SHORTEST_ISSUED = 20
};

/* --token, HF_TOKEN and wandb.apiKey; but not --eos-token, --max-tokens or --sort-key. */
static bool names_a_secret(const char *name)
{
    AUTO_STRBUF letters = {0};

    for (; *name; name++)
        if (isalpha((unsigned char)*name))
            strbuf_add_char(&letters, (char)tolower((unsigned char)*name));
    for (const char *const *end = WORDS("eostoken", "bostoken", "padtoken", "unktoken", "septoken",
                                        "clstoken", "masktoken", "pertoken");
         *end; end++)
        if (text_ends_with(strbuf_text(&letters), *end))
            return false;
    for (const char *const *end =
             WORDS("token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey",
                   "secretkey", "privatekey", "wandbkey");
         *end; end++)
        if (text_ends_with(strbuf_text(&letters), *end))
            return true;
    return false;
}

static void add_secret(struct strvec *secrets, const char *value, size_t length)
{
    AUTO_FREE char *secret = xstrndup(value, length);

    if (length >= SHORTEST_SECRET && !strchr("$-", *value))
        strvec_add_unique(secrets, secret);
}

/* The password in scheme://user:password@host, or a token whose issuer shows in its start. */
static void find_in_word(struct strvec *secrets, const char *word)
{
    const char *address = strstr(word, "://");
    const char *at = address ? memchr(address + 3, '@', strcspn(address + 3, "/")) : NULL;
    const char *colon = at ? memchr(address + 3, ':', (size_t)(at - address - 3)) : NULL;

    if (colon)
        add_secret(secrets, colon + 1, (size_t)(at - colon - 1));
    for (const char *const *start = WORDS("hf_", "ghp_", "github_pat_", "glpat-", "sk-"); *start;
         start++)
        if (text_after(word, *start) && strlen(word) >= SHORTEST_ISSUED && !strpbrk(word, "/.") &&
            strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            add_secret(secrets, word, strlen(word));
}

void secrets_find_in_text(struct strvec *secrets, const char *text)
{
    bool next_is_secret = false;

    for (const char *start = text; *(text += strspn(text, GAPS));) {
        AUTO_FREE char *word = xstrndup(text, strcspn(text, GAPS));
        bool quoted = text > start && strchr("\"'", text[-1]);
        if (next_is_secret)
            add_secret(secrets, text,
                       quoted ? (size_t)(strchrnul(text, text[-1]) - text)
                              : strcspn(text, " \t\r\n\"'&;"));
        find_in_word(secrets, word);
        text += strlen(word);
        next_is_secret =
            text_equal(word, "Bearer") || ((*word == '-' || *text == '=') && names_a_secret(word));
    }
}

void secrets_find_in_value(struct strvec *secrets, const char *name, const char *value)
{
    if (names_a_secret(name) && words_find(WORDS("null", "None", "true", "false"), value) < 0)
        add_secret(secrets, value, strlen(value));
    secrets_find_in_text(secrets, value);
}

/* Whole words only: the secret "abc" is not in "abcd". */
char *secrets_masked(const char *text, const struct strvec *secrets)
{
    struct strbuf out = {0};

    for (const char *c = text; *c;) {
        size_t longest = 0;
        for (size_t i = 0; i < secrets->count && (c == text || !isalnum((unsigned char)c[-1]));
             i++) {
            const char *rest = text_after(c, secrets->items[i]);
            if (rest && !isalnum((unsigned char)*rest))
                longest = MAX(longest, (size_t)(rest - c));
        }
        strbuf_add(&out, longest ? "***" : c, longest ? 3 : 1);
        c += MAX(longest, 1);
    }
    return strbuf_take(&out);
}
