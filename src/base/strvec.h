/* A list that owns its strings. Zeroed means empty. Once it has items, NULL follows the last. */
#pragma once

#include "base/memory.h"

struct strvec {
    char **items;
    size_t count;
};

#define AUTO_STRVEC CLEANUP(strvec_free) struct strvec
/* A NULL-terminated list of words that lives to the end of the block. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

void strvec_free(struct strvec *vec);
void strvec_add(struct strvec *vec, const char *text);
void strvec_add_owned(struct strvec *vec, char *text);
void strvec_add_all(struct strvec *vec, const char *const *words);
void strvec_add_unique(struct strvec *vec, const char *text);
#define strvec_format(vec, ...) strvec_add_owned(vec, xformat(__VA_ARGS__))
void strvec_remove(struct strvec *vec, size_t at);
/* Adds each field of `text`, empty ones included. An empty text has no fields. */
void strvec_split(struct strvec *vec, const char *text, char separator);
bool strvec_has(const struct strvec *vec, const char *text);
void strvec_sort(struct strvec *vec);
bool strvec_sorted_has(const struct strvec *vec, const char *text);
char *strvec_join(const struct strvec *vec, const char *separator);
/* For a message: "a, b and 3 more", safe for a terminal. */
char *strvec_name_some(const struct strvec *vec, size_t most);
/* Never NULL. */
const char *const *strvec_words(const struct strvec *vec);

/* The position of `text` in a NULL-terminated list, or -1. */
int words_find(const char *const *words, const char *text);
