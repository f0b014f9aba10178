/* A command over SSH gets no login shell, where many sites put their scheduler on PATH. */
#pragma once

#define LOGIN_ROLE "internal-login"

/* Takes on the variables of a login, if one can be had. What it prints is dropped. */
void login_adopt_environment(void);
/* What that login shell runs. */
int login_print_environment(void);
