#include "client/view/page.h"

extern const char asset_page_css[], asset_page_js[], asset_page_hash[];

void page_add_start(struct strbuf *page, bool is_live)
{
    strbuf_format(
        page,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'sha256-%s'; img-src data:; base-uri 'none'%s\">\n"
        "<title>stint</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>%s</style>\n"
        "<script type=\"module\">%s</script>\n<body>\n"
        "<noscript>This page needs JavaScript. <code>stint ls ID</code> prints its "
        "table.</noscript>\n",
        asset_page_hash, is_live ? "; connect-src 'self'" : "", asset_page_css, asset_page_js);
}
