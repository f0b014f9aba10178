#include "view/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"

struct code_range {
    uint32_t first;
    uint32_t last;
};

/* The common ones. A static program cannot count on wcwidth, which needs the locale's files. */
static const struct code_range narrowest[] = {
    {0x300, 0x36f}, {0x200b, 0x200f}, {0x20d0, 0x20ff}, {0xfe00, 0xfe0f}};
static const struct code_range widest[] = {
    {0x1100, 0x115f}, {0x2705, 0x2705}, {0x274c, 0x274c},   {0x2e80, 0xd7a3},
    {0xf900, 0xfaff}, {0xff00, 0xff60}, {0x1f300, 0x3ffff},
};

struct terminal terminal_on(int fd)
{
    struct winsize window = {0};
    bool capable = ioctl(fd, TIOCGWINSZ, &window) == 0 && !text_equal(env_own("TERM"), "dumb");

    return (struct terminal){.columns = window.ws_col ? window.ws_col : SIZE_MAX,
                             .rows = window.ws_row ? window.ws_row : SIZE_MAX,
                             .can_redraw = capable,
                             .has_colour = capable && !env_own("NO_COLOR")};
}

bool locale_is_utf8(void)
{
    for (const char *const *name = WORDS("LC_ALL", "LC_CTYPE", "LANG"); *name; name++) {
        const char *locale = env_own(*name);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static bool is_among(uint32_t code, const struct code_range *ranges, size_t count)
{
    for (size_t i = 0; i < count && code >= ranges[i].first; i++)
        if (code <= ranges[i].last)
            return true;
    return false;
}

static size_t character_width(uint32_t code)
{
    return is_among(code, narrowest, COUNT_OF(narrowest)) ? 0
           : is_among(code, widest, COUNT_OF(widest))     ? 2
                                                          : 1;
}

/* The width of as much of `text` as fits in `room`; `bytes` receives its length. */
static size_t measure(const char *text, size_t room, size_t *bytes)
{
    size_t width = 0;
    uint32_t code;

    for (*bytes = 0; text[*bytes]; width += character_width(code)) {
        size_t length = utf8_decode(text + *bytes, 4, &code);
        if (width + character_width(code) > room)
            break;
        *bytes += MAX(length, 1);
    }
    return width;
}

size_t text_width(const char *text)
{
    size_t bytes;

    return measure(text, SIZE_MAX, &bytes);
}

char *text_fit(const char *text, size_t room)
{
    size_t dots = MIN(room, strlen(".."));
    size_t bytes;

    measure(text, room, &bytes);
    if (!text[bytes])
        return xstrdup(text);
    measure(text, room - dots, &bytes);
    return xformat("%.*s%.*s", (int)bytes, text, (int)dots, "..");
}
