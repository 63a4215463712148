#include "data/contents.h"

#include "common/pickle_signs.h"
#include "data/lines.h"
#include "store/archive/walk.h"

bool ckpt_has_tar_name(const char *name)
{
    static const char *const patterns[] = {
        "*.tar",      "*.tar.gz", "*.tar.zst", "*.tar.zstd", "*.tar.xz", "*.tar.bz2", "*.tar.lz4",
        "*.tar.lzma", "*.tgz",    "*.tzst",    "*.txz",      "*.tbz2",   "*.nemo",    NULL,
    };
    return ckpt_text_matches_any(name, patterns) && !ckpt_text_starts(name, "._");
}

bool ckpt_has_zip_name(const char *name)
{
    return ckpt_text_ends(name, ".zip") && !ckpt_text_starts(name, "._");
}

bool ckpt_has_packed_name(const char *name)
{
    static const char *const patterns[] = {"*.gz",  "*.gzip", "*.zst",  "*.zstd", "*.xz",
                                           "*.bz2", "*.lz4",  "*.lzma", "*.z",    NULL};
    return ckpt_text_matches_any(name, patterns);
}

/* The head may end within a character. */
static bool is_text(ckpt_bytes head)
{
    return head.size && !memchr(head.data, 0, head.size) &&
           ckpt_utf8_valid_size(head) + CKPT_UTF8_LONGEST > head.size;
}

/* One short line could be a server's error. */
static bool shows_lines(ckpt_bytes head)
{
    ckpt_bytes rest = head;
    ckpt_bytes_split(&rest, '\n');
    return ckpt_lines_begin(head) &&
           (head.size == CKPT_HEAD_SIZE || ckpt_bytes_starts(rest, CKPT_LITERAL("{")));
}

/* What a failed download leaves in place of an archive: a page, a pointer or a short message. */
static bool may_be_reply(ckpt_bytes head)
{
    ckpt_bytes text = ckpt_bytes_trim(
        ckpt_bytes_after(head, ckpt_bytes_starts(head, CKPT_UTF8_BOM) ? CKPT_UTF8_BOM.size : 0));
    if (text.size == 0 || text.data[0] == '<' ||
        ckpt_bytes_starts(text, CKPT_LITERAL("version http")) ||
        ckpt_bytes_starts(text, CKPT_LITERAL("HTTP/")))
        return true;
    return head.size < CKPT_HEAD_SIZE && is_text(head) && !shows_lines(head) &&
           (text.data[0] == '{' || !ckpt_bytes_contain(text, "\n"));
}

bool ckpt_is_misnamed_lines(const char *name, ckpt_bytes head)
{
    return ckpt_bytes_starts(head, CKPT_LITERAL("{")) &&
           (ckpt_has_tar_name(name) || ckpt_has_zip_name(name)) && is_text(head) &&
           shows_lines(head);
}

/* joblib compresses under any name, which then stays. */
const char *ckpt_unpacked_name(ckpt_job *job, const char *name, ckpt_bytes head)
{
    bool promises_tar = ckpt_has_tar_name(name);
    if (!promises_tar && !ckpt_has_packed_name(name) && !ckpt_has_zip_name(name))
        return name;
    ckpt_bytes stem = {(const uint8_t *)name, (size_t)(strrchr(name, '.') - name)};
    stem.size -= ckpt_bytes_ends(stem, CKPT_LITERAL(".tar")) ? strlen(".tar") : 0;
    /* The name of a tar stays on what is the wreck of one, and on what goes by its content. */
    bool keeps_tar = promises_tar && (may_be_reply(head) || ckpt_bytes_contain(head, "ustar") ||
                                      shows_lines(head) || ckpt_begins_as_pickle(head));
    return stem.size ? ckpt_arena_printf(ckpt_scratch(job), "%.*s%s", (int)stem.size, name,
                                         keeps_tar ? ".tar" : "")
                     : name;
}

/* Every usual writer has a window of 32 KiB, and so an "x" for its first byte. */
ckpt_codec ckpt_zlib_or_none(ckpt_job *job, ckpt_entry *file)
{
    enum { NEEDS_DICTIONARY = 0x20 };
    ckpt_bytes head = ckpt_head(job, file);
    bool is_zlib = ckpt_codec_is_zlib(head) && head.data[0] == 'x' &&
                   !(head.data[1] & NEEDS_DICTIONARY) && ckpt_layout_of(head) == CKPT_LAYOUT_SINGLE;
    return is_zlib ? CKPT_CODEC_ZLIB : CKPT_CODEC_NONE;
}

ckpt_codec ckpt_file_compression(ckpt_job *job, ckpt_entry *file)
{
    ckpt_codec codec = ckpt_compression_of(ckpt_head(job, file));
    return codec ? codec : ckpt_zlib_or_none(job, file);
}

/* Kinds of file that no reader knows. */
static bool has_foreign_magic(ckpt_bytes head)
{
    static const char *const magics[] = {
        "\x1f\x9d" /* compress */,
        "LZIP",
        "\x89LZO",
        "Rar!\x1a",
        "!<arch>\n",
        "MSCF",
        "hsqs",
        "xar!",
        "SQLite format 3",
        "%PDF-",
        "\x89PNG",
        "\xff\xd8\xff" /* JPEG */,
        "GIF8",
        "RIFF",
        "OggS",
        "fLaC",
    };
    for (size_t i = 0; i < CKPT_COUNT(magics); i++)
        if (ckpt_bytes_starts(head, ckpt_bytes_of(magics[i])))
            return true;
    return ckpt_bytes_starts(head, CKPT_LITERAL("\xff\x06\0\0sNaPpY"));
}

bool ckpt_is_no_archive(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    bool ends_as_zip = ckpt_bytes_contain(ckpt_tail(job, file), "PK\5\6");
    return (has_foreign_magic(head) || (is_text(head) && !may_be_reply(head))) && !ends_as_zip;
}
