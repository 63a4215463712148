/* What a careless transfer does to a whole file. */
#include "engine/diagnosis/causes.h"
#include "reader/remote.h"

enum {
    SAMPLE_SIZE = 1024 * 1024,
    LEAST_LINES = 2,     /* by chance, one LF in 256 follows a CR */
    LEAST_RECODED = 8,   /* characters */
    SIGNATURE_SIZE = 32, /* of the start of a file, when it is looked for further on */
    MOST_CANDIDATES = 64,
};

/* Beyond this size a second start is looked for only where the lengths suggest one. */
#define LARGEST_SEARCH (4 * CKPT_GIB)

typedef struct {
    uint64_t lines, crlf_lines, controls, replacements, latin1, other_leads;
} census;

static census take_census(ckpt_bytes sample)
{
    census seen = {0};
    for (size_t i = 0; i < sample.size; i++) {
        uint8_t byte = sample.data[i];
        seen.lines += byte == '\n';
        seen.crlf_lines += byte == '\n' && i > 0 && sample.data[i - 1] == '\r';
        seen.controls += byte < '\t';
        seen.latin1 += byte == 0xc2 || byte == 0xc3;
        seen.other_leads += byte > 0xc3;
        seen.replacements += byte == 0xef && ckpt_bytes_starts(ckpt_bytes_after(sample, i),
                                                               CKPT_LITERAL("\xef\xbf\xbd"));
    }
    return seen;
}

static const char *quoted_path(ckpt_job *job, const ckpt_entry *file, const char *suffix)
{
    const char *path = ckpt_path_of(job, file);
    return ckpt_shell_path(ckpt_scratch(job),
                           ckpt_arena_printf(ckpt_scratch(job), "%s%s", path, suffix));
}

/* Without a checksum to prove the result, only a mended copy may be written. */
static const char *mend_with(ckpt_job *job, const ckpt_entry *file, const char *filter)
{
    if (!file->tree->store->resolve)
        return NULL;
    const char *path = quoted_path(job, file, "");
    if (ckpt_job_is_mendable(job))
        return ckpt_arena_printf(&job->lasting, "ckptcheck repair %s", path);
    return ckpt_arena_printf(&job->lasting, "%s < %s > %s", filter, path,
                             quoted_path(job, file, ".mended"));
}

/* Text with CRLF is usually sound, so there it takes a recorded size to show a conversion. */
static bool grew_by_line_ends(const ckpt_entry *file, ckpt_bytes sample, const census *seen)
{
    for (const ckpt_expectation *each = file->expected; each; each = each->next)
        if (each->size == CKPT_UNKNOWN ||
            (sample.size == file->stat.size ? each->size + seen->lines == sample.size
                                            : each->size < file->stat.size))
            return true;
    return false;
}

static const char *recoding_of(ckpt_bytes sample, const census *seen)
{
    if (ckpt_bytes_starts(sample, CKPT_UTF8_BOM))
        return "it starts with a byte order mark, so a text editor has saved it";
    if (sample.size % 2 == 0 && ckpt_bytes_starts(sample, CKPT_LITERAL("\xff\xfe")))
        return "it has been saved as UTF-16 text";
    bool is_text = ckpt_utf8_valid_size(sample) + 3 >= sample.size;
    if (is_text && seen->controls && seen->replacements >= LEAST_RECODED)
        return "it was decoded as text, and its binary bytes were replaced by U+FFFD";
    if (is_text && seen->controls && seen->latin1 >= LEAST_RECODED && seen->other_leads == 0)
        return "it was read as Latin-1 text and saved as UTF-8";
    return NULL;
}

ckpt_explanation ckpt_cause_conversion(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes sample = ckpt_sample(job, file, 0, SAMPLE_SIZE);
    census seen = take_census(sample);
    const char *recoding = recoding_of(sample, &seen);
    if (recoding)
        return (ckpt_explanation){CKPT_CAUSE_TEXT_ENCODING, recoding,
                                  "copy the original again, in binary mode"};
    bool is_binary = seen.controls && ckpt_utf8_valid_size(sample) + 3 < sample.size;
    if (seen.lines == 0 || seen.crlf_lines < seen.lines ||
        !(is_binary ? seen.lines >= LEAST_LINES : grew_by_line_ends(file, sample, &seen)))
        return (ckpt_explanation){0};
    return (ckpt_explanation){CKPT_CAUSE_LINE_ENDINGS,
                              "every LF follows a CR, so its line endings were converted",
                              mend_with(job, file, "perl -pe 's/\\r\\n/\\n/'")};
}

/* One short pattern over and over, such as a zeroed sector, starts anew everywhere. */
static bool repeats_itself(ckpt_job *job, ckpt_entry *file, uint64_t size)
{
    ckpt_bytes start = ckpt_sample(job, file, 0, ckpt_min(size, CKPT_PAGE_SIZE));
    for (size_t period = 1; period <= start.size / 4; period++)
        if (ckpt_bytes_starts(start, ckpt_bytes_after(start, period)))
            return true;
    return false;
}

/* Whether all before `restart` is a start of what follows, as far as both ends of it show. */
static bool restarts_at(ckpt_job *job, ckpt_entry *file, uint64_t restart)
{
    enum { COMPARED = 64 * 1024 };
    if (restart < SIGNATURE_SIZE || restart > file->stat.size / 2)
        return false;
    size_t size = ckpt_min(restart, COMPARED);
    const uint64_t offsets[] = {0, restart - size};
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    /* The caller has tested the first page. */
    bool same = restart >= CKPT_PAGE_SIZE || !repeats_itself(job, file, restart);
    for (size_t i = 0; same && i < CKPT_COUNT(offsets); i++) {
        ckpt_bytes first = ckpt_sample(job, file, offsets[i], size);
        same = first.size &&
               ckpt_bytes_equal(first, ckpt_sample(job, file, restart + offsets[i], size));
    }
    ckpt_frame_leave(job);
    return same;
}

typedef struct {
    ckpt_bytes signature;
    uint64_t position;
    uint8_t seam[2 * SIGNATURE_SIZE]; /* the end of one piece and the start of the next */
    uint64_t candidates[MOST_CANDIDATES];
    size_t count;
} restart_search;

static void find_signatures(restart_search *search, ckpt_bytes bytes, uint64_t offset)
{
    for (size_t at = 0; search->count < MOST_CANDIDATES; at++) {
        at += ckpt_bytes_find(ckpt_bytes_after(bytes, at), search->signature);
        if (at >= bytes.size)
            return;
        search->candidates[search->count++] = offset + at;
    }
}

static bool search_piece(void *context, ckpt_bytes bytes)
{
    restart_search *search = context;
    size_t lead = ckpt_min(bytes.size, SIGNATURE_SIZE);
    memcpy(search->seam + SIGNATURE_SIZE, bytes.data, lead);
    if (search->position)
        find_signatures(search, (ckpt_bytes){search->seam, SIGNATURE_SIZE + lead},
                        search->position - SIGNATURE_SIZE);
    /* memmem crawls through a hole if the signature ends in zeros, as many headers do. */
    if (!ckpt_bytes_all_zero(bytes))
        find_signatures(search, bytes, search->position);
    memcpy(search->seam, bytes.data + bytes.size - lead, lead);
    search->position += bytes.size;
    return search->count < MOST_CANDIDATES;
}

uint64_t ckpt_find_restart(ckpt_job *job, ckpt_entry *file, uint64_t surplus)
{
    uint64_t size = file->stat.size;
    restart_search search = {ckpt_sample(job, file, 0, SIGNATURE_SIZE),
                             .candidates = {surplus, size / 2}, .count = 2};
    if (search.signature.size < SIGNATURE_SIZE || size < 2 * SIGNATURE_SIZE ||
        repeats_itself(job, file, size))
        return CKPT_UNKNOWN;
    const ckpt_member *member = ckpt_job_member(job, file);
    bool is_downloaded = member && member->is_downloaded;
    if (size <= LARGEST_SEARCH && !ckpt_settings_of(job)->quick &&
        (size <= CKPT_SMALL_FILE || !ckpt_spares_payload(job, file) || is_downloaded))
        ckpt_reread(job, file, 0, size / 2 + SIGNATURE_SIZE, CKPT_READ_CACHED, search_piece,
                    &search);
    for (size_t i = 0; i < search.count; i++)
        if (restarts_at(job, file, search.candidates[i]))
            return search.candidates[i];
    return CKPT_UNKNOWN;
}

ckpt_explanation ckpt_cause_doubling(ckpt_job *job, ckpt_entry *file, uint64_t surplus)
{
    uint64_t restart = ckpt_find_restart(job, file, surplus);
    if (restart == CKPT_UNKNOWN)
        return (ckpt_explanation){0};
    const char *clause = ckpt_arena_printf(&job->lasting,
                                           "the file starts over at byte %" PRIu64
                                           ", as when a download is resumed by appending",
                                           restart);
    const char *filter = ckpt_arena_printf(ckpt_scratch(job), "tail -c +%" PRIu64, restart + 1);
    return (ckpt_explanation){CKPT_CAUSE_DOUBLED, clause, mend_with(job, file, filter)};
}
