/* Reading the bytes of files, and of files embedded in them. */
#include <errno.h>

#include "reader/job.h"

/* A larger read takes its time even from the page cache. */
#define LARGEST_TIMED_READ (256 * CKPT_KIB)

/* A size from a damaged file must not have all of the payload fetched. */
#define LARGEST_ANNOUNCED (16 * CKPT_MIB)

static const ckpt_handle *handle_of(ckpt_job *job, ckpt_entry *file)
{
    struct ckpt_open_file *open = job->open;
    if (open[0].file == file)
        return &open[0].handle;
    struct ckpt_open_file spare = open[1];
    open[1] = open[0];
    open[0] = spare;
    if (spare.file == file)
        return &open[0].handle;
    if (spare.file)
        spare.file->tree->store->close(spare.file->tree->store, spare.handle);
    int error = ckpt_entry_open(file, CKPT_READ_CACHED, &open[0].handle);
    open[0].file = error ? NULL : file;
    if (error)
        ckpt_job_fail(job, file, error);
    return error ? NULL : &open[0].handle;
}

static bool lies_within(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                        const char *item)
{
    if (ckpt_fits(offset, size, file->stat.size))
        return true;
    ckpt_flag(job, CKPT_TRUNCATED, ckpt_item(ckpt_at(file, file->stat.size), item),
              "it ends after %s, but %s are expected at byte %" PRIu64,
              ckpt_size_text(file->stat.size).text, ckpt_size_text(size).text, offset);
    return false;
}

/* Whether reading the range from the store would mean a wait that others could share. */
static bool would_wait(ckpt_job *job, ckpt_entry *file, ckpt_range range)
{
    const ckpt_store *store = file->tree->store;
    if (!store->is_at_hand)
        return job->rehearsal || ckpt_pace_is_slow(&job->pace);
    const ckpt_handle *handle = handle_of(job, file);
    return handle && !store->is_at_hand(store, *handle, range);
}

/* What is left of the range after the bytes that were prefetched, which go into `buffer`. */
static ckpt_range take_prefetched(const ckpt_job *job, const ckpt_entry *file, ckpt_range range,
                                  void *buffer)
{
    const ckpt_job *owner = job->rehearsal ? job->rehearsal->real : job;
    uint64_t held = owner->prefetched.count ? ckpt_prefetched_read(owner, file, range, buffer) : 0;
    return (ckpt_range){range.offset + held, range.size - held};
}

static bool read_from_store(ckpt_job *job, ckpt_entry *file, ckpt_range range, void *buffer)
{
    int64_t start = ckpt_steady_clock();
    const ckpt_handle *handle = ckpt_interrupted(job) ? NULL : handle_of(job, file);
    if (!handle)
        return false;
    const ckpt_store *store = file->tree->store;
    size_t arrived = 0;
    int error = store->read(store, *handle, range.offset, buffer, range.size, &arrived);
    if (range.size <= LARGEST_TIMED_READ)
        ckpt_pace_note(&job->pace, start);
    if (error || arrived < range.size)
        ckpt_job_fail(job, file, error);
    return !error && arrived == range.size;
}

static bool read_stored(ckpt_job *job, ckpt_entry *file, ckpt_range range, uint8_t *buffer)
{
    ckpt_range rest = take_prefetched(job, file, range, buffer);
    if (rest.size && would_wait(job, file, rest)) {
        if (job->rehearsal) {
            ckpt_rehearsal_miss(job, file, range, rest);
            return false;
        }
        if (job->may_rehearse) {
            ckpt_rehearse(job);
            rest = take_prefetched(job, file, range, NULL);
        }
        if (rest.size)
            ckpt_prefetch_upcoming(job, file, rest.offset);
        rest = take_prefetched(job, file, range, buffer);
    }
    if (rest.size && !read_from_store(job, file, rest, buffer + (range.size - rest.size)))
        return false;
    if (job->rehearsal)
        ckpt_rehearsal_hit(job, file, range);
    else
        job->shared->bytes_read += range.size;
    return true;
}

bool ckpt_read(ckpt_job *job, ckpt_entry *file, uint64_t offset, void *buffer, size_t size)
{
    if (ckpt_interrupted(job) || !lies_within(job, file, offset, size, NULL))
        return false;
    if (size == 0)
        return true;
    file = ckpt_holder(file, &offset);
    if (file->unpacked)
        return memcpy(buffer, file->unpacked + offset, size);
    return read_stored(job, file, (ckpt_range){offset, size}, buffer);
}

void ckpt_announce(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size)
{
    if (ckpt_interrupted(job) || !ckpt_is_file(file) || !ckpt_fits(offset, size, file->stat.size))
        return;
    file = ckpt_holder(file, &offset);
    ckpt_range range = {offset, ckpt_min(size, LARGEST_ANNOUNCED)};
    ckpt_range rest = file->unpacked ? (ckpt_range){0} : take_prefetched(job, file, range, NULL);
    if (rest.size == 0 || !would_wait(job, file, rest))
        return;
    if (job->rehearsal)
        ckpt_rehearsal_miss(job, file, range, rest);
    else
        (void)CKPT_PUSH(&job->lasting, &job->prefetched.upcoming, (ckpt_wanted_range){file, rest});
}

bool ckpt_load(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size, ckpt_bytes *bytes)
{
    *bytes = CKPT_LITERAL("");
    if (!lies_within(job, file, offset, size, NULL) || !ckpt_arena_admits(ckpt_scratch(job), size))
        return false;
    uint8_t *buffer = ckpt_arena_alloc(ckpt_scratch(job), size + 1);
    if (!buffer || !ckpt_read(job, file, offset, buffer, size))
        return false;
    buffer[size] = '\0';
    *bytes = (ckpt_bytes){buffer, size};
    return true;
}

ckpt_bytes ckpt_head(ckpt_job *job, ckpt_entry *file)
{
    struct ckpt_cached_range *head = &job->frame->head;
    if (head->file != file)
        head->file =
            ckpt_load(job, file, 0, ckpt_min(file->stat.size, CKPT_HEAD_SIZE), &head->bytes) ? file
                                                                                             : NULL;
    return head->bytes;
}

ckpt_bytes ckpt_tail(ckpt_job *job, ckpt_entry *file)
{
    uint64_t size = ckpt_min(file->stat.size, CKPT_TAIL_SIZE);
    uint64_t offset = file->stat.size - size;
    if (file->stat.size <= CKPT_HEAD_SIZE)
        return ckpt_bytes_after(ckpt_head(job, file), offset);
    struct ckpt_cached_range *tail = &job->frame->tail;
    if (tail->file != file)
        tail->file = ckpt_load(job, file, offset, size, &tail->bytes) ? file : NULL;
    return tail->bytes;
}

typedef struct {
    ckpt_window window;
    ckpt_job *job;
    ckpt_entry *file;
} file_window;

static int read_for_window(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const file_window *input = source->context;
    return ckpt_read(input->job, input->file, offset, buffer, *size) ? 0 : EIO;
}

ckpt_cursor ckpt_open(ckpt_job *job, ckpt_entry *file, ckpt_fault *fault)
{
    file_window *source = CKPT_NEW(ckpt_scratch(job), file_window);
    if (!source) {
        ckpt_fault_set(fault, CKPT_FAULT_INTERRUPTED, 0, NULL);
        return ckpt_cursor_over(CKPT_LITERAL(""), 0, fault);
    }
    ckpt_window window = {{read_for_window, source, file->stat.size},
                          ckpt_scratch(job),
                          file->tree->store->is_remote};
    *source = (file_window){window, job, file};
    return (ckpt_cursor){.end = file->stat.size, .fault = fault, .window = &source->window};
}

static const ckpt_json *parse_json(ckpt_job *job, ckpt_entry *file, ckpt_fault *fault)
{
    if (!ckpt_is_file(file))
        return NULL;
    ckpt_announce(job, file, 0, file->stat.size);
    ckpt_cursor cursor = ckpt_open(job, file, fault);
    return ckpt_json_parse(&cursor, ckpt_scratch(job), CKPT_JSON_PYTHON);
}

const ckpt_json *ckpt_load_json(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    const ckpt_json *document = parse_json(job, file, &fault);
    ckpt_flag_fault(job, file, &fault, NULL);
    if (file && !ckpt_is_file(file))
        ckpt_flag_not_a_file(job, file);
    return document;
}

const ckpt_json *ckpt_peek_json(ckpt_job *job, ckpt_entry *file)
{
    return parse_json(job, file, &(ckpt_fault){0});
}

ckpt_entry *ckpt_without_bom(ckpt_job *job, ckpt_entry *file)
{
    const ckpt_bytes mark = CKPT_UTF8_BOM;
    if (!ckpt_is_file(file) || !ckpt_bytes_starts(ckpt_head(job, file), mark))
        return file;
    ckpt_entry *rest = ckpt_embed(job, file, mark.size, file->stat.size - mark.size, NULL);
    return rest ? rest : file;
}

ckpt_entry *ckpt_embed(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                       const char *name)
{
    ckpt_entry *inner =
        lies_within(job, file, offset, size, name) ? CKPT_NEW(&job->lasting, ckpt_entry) : NULL;
    if (!inner)
        return NULL;
    inner->name = name ? ckpt_arena_string(&job->lasting, name) : "";
    inner->parent = file;
    inner->stat = (ckpt_stat){.size = size, .mtime = file->stat.mtime, .kind = CKPT_KIND_FILE};
    inner->tree = file->tree;
    inner->is_embedded = true;
    inner->embedded_offset = offset;
    return inner;
}

typedef struct {
    ckpt_arena *arena;
    ckpt_buffer output;
    size_t enough;
} collector;

static bool collect(void *context, ckpt_bytes bytes)
{
    collector *into = context;
    bytes = ckpt_bytes_first(bytes, into->enough - into->output.count);
    return ckpt_arena_admits(into->arena, into->output.count + bytes.size) &&
           ckpt_buffer_append(into->arena, &into->output, bytes) &&
           into->output.count < into->enough;
}

/* Its fault's offset counts from the start of the range. */
static ckpt_decoding decode_range(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                                  ckpt_codec codec, collector *into)
{
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_decoding result = {.fault.kind = CKPT_FAULT_INTERRUPTED};
    ckpt_decoder *decoder = ckpt_decoder_new(&frame.scratch, codec, job->shared->settings.codec);
    ckpt_fault unread = {0};
    ckpt_cursor input = ckpt_open(job, file, &unread);
    bool going = decoder && ckpt_cursor_skip(&input, offset);
    for (uint64_t left = size; going && left;) {
        ckpt_bytes piece = ckpt_bytes_first(ckpt_cursor_available(&input), left);
        going = piece.size && ckpt_decoder_feed(decoder, piece, collect, into) &&
                ckpt_cursor_skip(&input, piece.size);
        left -= piece.size;
    }
    if (going)
        ckpt_decoder_finish(decoder);
    if (decoder && !ckpt_interrupted(job)) {
        result = *ckpt_decoder_state(decoder);
        result.fault.reason = ckpt_arena_string(&job->lasting, result.fault.reason);
    }
    ckpt_decoder_free(decoder);
    ckpt_frame_leave(job);
    return result;
}

ckpt_entry *ckpt_unpack(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                        ckpt_codec codec, uint64_t declared_size, const char *name)
{
    ckpt_entry *inner = ckpt_embed(job, file, offset, size, name);
    if (!inner || codec == CKPT_CODEC_NONE)
        return inner;
    bool is_declared = declared_size != CKPT_UNKNOWN;
    /* A size that is only garbled must show as damage, so the stream gets a start in any case. */
    bool is_too_large = is_declared && declared_size > ckpt_arena_largest_piece(&job->lasting);
    collector into = {&job->lasting, .enough = is_too_large  ? CKPT_CODEC_TRIAL
                                               : is_declared ? declared_size + 1
                                                             : SIZE_MAX};
    ckpt_decoding result = decode_range(job, file, offset, size, codec, &into);
    if (into.output.count == into.enough && ckpt_arena_admits(&job->lasting, declared_size))
        result.fault = (ckpt_fault){CKPT_FAULT_MALFORMED, 0, "it unpacks to more than it declares"};
    result.fault.offset += offset;
    if (result.fault.kind != CKPT_FAULT_NONE) {
        ckpt_flag_fault(job, file, &result.fault, name);
        return NULL;
    }
    inner->stat.size = into.output.count;
    inner->unpacked = into.output.count ? into.output.items : (const uint8_t *)"";
    return inner;
}

ckpt_bytes ckpt_unpack_head(ckpt_job *job, ckpt_entry *file, uint64_t offset, ckpt_codec codec,
                            size_t size)
{
    /* A stream that gives nothing for this long is not worth reading to its end for a bid. */
    const uint64_t patience = CKPT_MIB + 2 * size;
    uint64_t left = offset < file->stat.size ? file->stat.size - offset : 0;
    ckpt_bytes plain = CKPT_LITERAL("");
    if (left == 0 || size == 0)
        return plain;
    if (codec == CKPT_CODEC_NONE)
        return ckpt_load(job, file, offset, ckpt_min(size, left), &plain) ? plain
                                                                          : CKPT_LITERAL("");
    collector into = {ckpt_scratch(job), .enough = size};
    decode_range(job, file, offset, ckpt_min(left, patience), codec, &into);
    return into.output.count ? ckpt_buffer_bytes(&into.output) : plain;
}
