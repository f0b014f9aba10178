/* Texts that many owners hold as one, and that the last of them frees. NULL is no text. */
#pragma once

/* Gives *slot a copy of `text`, unless it has that already. */
void shared_text_set(const char **slot, const char *text);
/* If the two are equal, *slot gives up its own for `other`, which is a shared text too. */
void shared_text_merge(const char **slot, const char *other);
