/* A whole terminal, drawn again and again and then left as it was found. */
#pragma once

#include "base/strvec.h"

void screen_enter(void);
/* The lines must fit. */
void screen_draw(const struct strvec *lines);
void screen_leave(void);
