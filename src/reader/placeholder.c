/* Text that stands where a file should be: a Git LFS pointer, or a server's error page. */
#include <strings.h>

#include "reader/job.h"

enum { LARGEST_POINTER = 1024, LONGEST_QUOTE = 120 };

static bool starts_loosely(ckpt_bytes text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && strncasecmp((const char *)text.data, prefix, size) == 0;
}

static ckpt_bytes between(ckpt_bytes text, const char *open, uint8_t close)
{
    size_t at = ckpt_bytes_find(text, ckpt_bytes_of(open));
    ckpt_bytes rest = ckpt_bytes_after(text, at + strlen(open));
    return ckpt_bytes_trim(ckpt_bytes_split(&rest, close));
}

static bool is_lfs_pointer(ckpt_bytes text)
{
    return text.size < LARGEST_POINTER && starts_loosely(text, "version http") &&
           ckpt_bytes_contain(text, "\noid sha256:");
}

static ckpt_finding *flag_pointer(ckpt_job *job, ckpt_entry *file, ckpt_bytes text)
{
    uint64_t size = 0;
    bool sized = ckpt_bytes_decimal(between(text, "\nsize ", '\n'), &size);
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_PLACEHOLDER, ckpt_in(file), "it is a Git LFS pointer, not the file%s%s",
                  sized ? " of " : "", sized ? ckpt_size_text(size).text : "");
    ckpt_entry *folder = ckpt_stored_file(file)->parent;
    const char *step =
        ckpt_arena_printf(ckpt_scratch(job), "git -C %s lfs pull",
                          ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, folder)));
    ckpt_advise(job, finding, "%s",
                file->is_embedded ? step : ckpt_download_step(job, folder, step));
    return finding;
}

static bool is_markup(ckpt_bytes text)
{
    static const char *const openings[] = {"<!doctype html", "<html", "<head", "<body",
                                           "<title",         "<h1",   "<?xml", "<error"};
    if (starts_loosely(text, "<!--"))
        return ckpt_bytes_contain(text, "<html") || ckpt_bytes_contain(text, "<!DOCTYPE");
    for (size_t i = 0; i < CKPT_COUNT(openings); i++)
        if (starts_loosely(text, openings[i]))
            return true;
    return false;
}

static ckpt_bytes markup_gist(ckpt_bytes text)
{
    static const char *const tags[] = {"<title>", "<TITLE>", "<Message>", "<Code>", "<h1>"};
    ckpt_bytes gist = {0};
    for (size_t i = 0; i < CKPT_COUNT(tags) && gist.size == 0; i++)
        gist = between(text, tags[i], '<');
    return gist;
}

/* The message of a JSON error body, or NULL. */
static const char *json_gist(ckpt_job *job, ckpt_bytes text)
{
    static const char *const keys[] = {"error", "errors", "message", "Message", "detail"};
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(text, 0, &fault);
    const ckpt_json *body = ckpt_json_parse(&cursor, ckpt_scratch(job), CKPT_JSON_PYTHON);
    for (size_t i = 0; i < CKPT_COUNT(keys); i++) {
        const ckpt_json *value = ckpt_json_member(body, keys[i]);
        if (!value || value->type < CKPT_JSON_STRING) /* a vocabulary gives these words numbers */
            continue;
        const ckpt_json *inner = value->type == CKPT_JSON_ARRAY ? value->first : value;
        const char *gist = ckpt_json_string_at(inner, "message");
        gist = gist ? gist : ckpt_json_string(inner);
        return gist ? gist : "";
    }
    return NULL;
}

/* What the Hub, GitHub and bare servers send as plain text. */
static bool is_plain_error_text(ckpt_bytes text)
{
    static const char *const server_errors[] = {
        "Entry not found",     "Repository not found",  "Revision not found",
        "Invalid username or", "Invalid credentials",   "Access to model ",
        "404: Not Found",      "404 Not Found",         "404 page not found",
        "403 Forbidden",       "401 Unauthorized",      "Not Found",
        "Access denied",       "Found. Redirecting to", "Temporary Redirect. Redirecting",
    };
    bool one_line = text.size < LARGEST_POINTER && !ckpt_bytes_contain(text, "\n");
    for (size_t i = 0; one_line && i < CKPT_COUNT(server_errors); i++)
        if (starts_loosely(text, server_errors[i]))
            return true;
    return false;
}

static const char *page_gist(ckpt_job *job, ckpt_bytes text)
{
    if (is_markup(text))
        return ckpt_arena_text(ckpt_scratch(job), markup_gist(text));
    if (is_plain_error_text(text))
        return ckpt_arena_text(ckpt_scratch(job), text);
    return starts_loosely(text, "{") ? json_gist(job, text) : NULL;
}

static ckpt_finding *flag_page(ckpt_job *job, ckpt_entry *file, const char *gist)
{
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_PLACEHOLDER, ckpt_in(file),
                  "it is a web page or a server's error message, not the file%s%.*s%s",
                  gist[0] ? ": \"" : "", LONGEST_QUOTE, gist, gist[0] ? "\"" : "");
    ckpt_advise(job, finding, "correct the address or log in, then download it again");
    return finding;
}

bool ckpt_reject_placeholder(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes text = ckpt_is_file(file) ? ckpt_head(job, file) : CKPT_LITERAL("");
    if (ckpt_bytes_starts(text, CKPT_UTF8_BOM))
        text = ckpt_bytes_after(text, 3);
    text = ckpt_bytes_trim(text);
    if (text.size == 0 || memchr(text.data, '\0', text.size))
        return false;
    bool is_pointer = is_lfs_pointer(text);
    const char *gist = is_pointer ? "" : page_gist(job, text);
    if (!gist)
        return false;
    ckpt_finding *finding = is_pointer ? flag_pointer(job, file, text) : flag_page(job, file, gist);
    if (finding)
        finding->cause = is_pointer ? CKPT_CAUSE_LFS_POINTER : CKPT_CAUSE_ERROR_PAGE;
    return true;
}
