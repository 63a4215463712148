#include "engine/scan/pass.h"

static bool wants_stats(const ckpt_job *job, const ckpt_extent *extent)
{
    return ckpt_job_has_flag(job, CKPT_FLAG_STATS) && extent->tensor && !extent->is_opaque &&
           ckpt_dtype_is_real(extent->tensor->dtype);
}

static bool wants_values(const ckpt_job *job, const ckpt_extent *extent)
{
    return (ckpt_extent_has_values(extent) || wants_stats(job, extent)) &&
           !ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES);
}

bool ckpt_slot_needs_reading(const ckpt_job *job, const ckpt_slot *slot)
{
    return slot->extent.crc_kind || slot->extent.consumer || ckpt_slot_is_ordered(slot) ||
           wants_values(job, &slot->extent);
}

static void begin_values(ckpt_pass *pass)
{
    const ckpt_extent *extent = &pass->slot->extent;
    const ckpt_dtype *dtype = extent->tensor->dtype;
    uint64_t before = pass->position - ckpt_min(pass->position, extent->header_size);
    uint64_t blocks = (before + dtype->block_size - 1) / dtype->block_size;
    pass->values_from = extent->header_size + blocks * dtype->block_size;
    uint64_t first = extent->first_index == CKPT_UNKNOWN ? 0 : extent->first_index;
    ckpt_value_scan_init(&pass->values, dtype, extent->tensor->big_endian,
                         first + blocks * dtype->block_items);
    if (wants_stats(pass->job, extent))
        pass->values.stats = CKPT_NEW(&pass->arena, ckpt_value_stats);
}

static void give_up(ckpt_pass *pass)
{
    pass->slot->state = CKPT_SLOT_UNREAD;
    pass->is_stopped = true;
}

static void run_out_of_memory(ckpt_pass *pass)
{
    ckpt_job_inherit_failure(pass->job,
                             pass->arena.state ? pass->arena.state : CKPT_ARENA_EXHAUSTED);
    give_up(pass);
}

void ckpt_pass_begin(ckpt_pass *pass, ckpt_job *job, ckpt_slot *slot, uint64_t position,
                     ckpt_arena *parent, ckpt_zero_runs *zeros)
{
    const ckpt_extent *extent = &slot->extent;
    memset(pass, 0, offsetof(ckpt_pass, values));
    pass->job = job;
    pass->slot = slot;
    pass->start = pass->position = pass->plain_size = position;
    ckpt_arena_init_child(&pass->arena, parent);
    pass->scans_values = wants_values(job, extent);
    if (pass->scans_values)
        begin_values(pass);
    if (pass->scans_values && ckpt_extent_has_values(extent) && !extent->crc_kind &&
        !ckpt_slot_is_ordered(slot) && !slot->memory)
        pass->zeros = zeros;
    if (extent->codec)
        pass->decoder = ckpt_decoder_new(&pass->arena, extent->codec, ckpt_settings_of(job)->codec);
    if (pass->decoder)
        ckpt_decoder_expect(pass->decoder, extent->decoded_size);
    if (extent->hash_kind)
        pass->hasher =
            ckpt_hasher_new(extent->hash_kind, extent->codec ? extent->decoded_size : extent->size);
    if (extent->consumer) {
        void *state = ckpt_arena_array(&pass->arena, 1, extent->consumer->state_size);
        pass->stream = (ckpt_stream){extent, state, &pass->arena, position, .job = job};
    }
    if (pass->arena.state != CKPT_ARENA_OK || (extent->codec && !pass->decoder) ||
        (extent->hash_kind && !pass->hasher))
        run_out_of_memory(pass);
}

static void close_zero_run(ckpt_pass *pass)
{
    if (pass->zero_run.start == pass->zero_run.end)
        return;
    pthread_mutex_lock(&pass->job->lock);
    (void)CKPT_PUSH(&pass->job->lasting, pass->zeros, pass->zero_run);
    pthread_mutex_unlock(&pass->job->lock);
    pass->zero_run = (ckpt_zero_run){0};
    if (++pass->zero_run_count == CKPT_MOST_ZERO_RUNS)
        pass->zeros = NULL;
}

static void find_zero_pages(ckpt_pass *pass, ckpt_bytes bytes)
{
    uint64_t offset = pass->slot->offset + pass->position;
    for (size_t at = -offset % CKPT_PAGE_SIZE; pass->zeros && at + CKPT_PAGE_SIZE <= bytes.size;
         at += CKPT_PAGE_SIZE) {
        if (ckpt_load_u64le(bytes.data + at) ||
            !ckpt_bytes_all_zero((ckpt_bytes){bytes.data + at, CKPT_PAGE_SIZE}))
            continue;
        if (pass->zero_run.end != offset + at || !pass->zero_run.slot) {
            close_zero_run(pass);
            pass->zero_run = (ckpt_zero_run){pass->slot, offset + at};
        }
        pass->zero_run.end = offset + at + CKPT_PAGE_SIZE;
    }
}

static void flag_wrong_size(ckpt_pass *pass, const char *how)
{
    const ckpt_extent *extent = &pass->slot->extent;
    ckpt_flag(pass->job, CKPT_MALFORMED, ckpt_extent_place(extent),
              "it decompresses to %s than the %s expected", how,
              ckpt_count_text(extent->decoded_size, "byte").text);
    pass->slot->state = CKPT_SLOT_DAMAGED;
    pass->is_stopped = true;
}

static void feed_consumer(ckpt_pass *pass, ckpt_bytes bytes)
{
    const ckpt_extent *extent = &pass->slot->extent;
    if (!pass->stream.extent || extent->consumer->feed(&pass->stream, bytes)) {
        pass->stream.position += bytes.size;
        return;
    }
    if (extent->consumer->release)
        extent->consumer->release(&pass->stream);
    pass->stream.extent = NULL;
    pass->is_stopped = !extent->crc_kind && !extent->hash_kind;
}

static void feed_crc_and_values(ckpt_pass *pass, ckpt_bytes bytes)
{
    ckpt_pass *summer = pass->host ? pass->host : pass;
    ckpt_crc_kind kind = summer->slot->extent.crc_kind;
    uint64_t lead = pass->scans_values
                        ? pass->values_from - ckpt_min(pass->values_from, pass->plain_size)
                        : bytes.size;
    ckpt_bytes values = ckpt_bytes_after(bytes, lead);
    if (kind && lead)
        summer->crc = ckpt_crc_update(kind, summer->crc, ckpt_bytes_first(bytes, lead));
    if (kind && values.size)
        summer->crc = ckpt_value_scan_feed_with_crc(&pass->values, kind, summer->crc, values);
    else if (values.size)
        ckpt_value_scan_feed(&pass->values, values);
}

static bool feed_plain(void *context, ckpt_bytes bytes)
{
    ckpt_pass *pass = context;
    const ckpt_extent *extent = &pass->slot->extent;
    if (extent->codec && !ckpt_fits(pass->plain_size, bytes.size, extent->decoded_size)) {
        flag_wrong_size(pass, "more");
        return false;
    }
    feed_crc_and_values(pass, bytes);
    if (pass->hasher && !ckpt_hasher_update(pass->hasher, bytes))
        run_out_of_memory(pass);
    if (extent->consumer)
        feed_consumer(pass, bytes);
    pass->plain_size += bytes.size;
    return !pass->is_stopped && !ckpt_run_of(pass->job)->error;
}

static void flag_codec_fault(ckpt_pass *pass)
{
    const ckpt_extent *extent = &pass->slot->extent;
    ckpt_fault fault = ckpt_decoder_state(pass->decoder)->fault;
    if (fault.kind == CKPT_FAULT_NONE)
        return;
    /* A stream that ends early in the middle of a file has not lost the file's end. */
    if (fault.kind == CKPT_FAULT_CUT && extent->offset + extent->size < extent->file->stat.size)
        fault =
            (ckpt_fault){CKPT_FAULT_MALFORMED, fault.offset, "the compressed stream never ends"};
    /* A format that states the size has no place for a dictionary, so its loader fails too. */
    if (fault.kind == CKPT_FAULT_UNSUPPORTED && extent->decoded_size != CKPT_UNKNOWN)
        fault.kind = CKPT_FAULT_MALFORMED;
    fault.offset += extent->offset;
    ckpt_flag_fault(pass->job, extent->file, &fault, ckpt_extent_item(extent));
    pass->slot->state = fault.kind <= CKPT_FAULT_CHECKSUM ? CKPT_SLOT_DAMAGED : CKPT_SLOT_UNREAD;
    pass->is_stopped = true;
}

bool ckpt_pass_feed(ckpt_pass *pass, ckpt_bytes bytes)
{
    if (pass->is_stopped || bytes.size == 0)
        return !pass->is_stopped;
    if (pass->zeros)
        find_zero_pages(pass, bytes);
    if (!pass->decoder)
        feed_plain(pass, bytes);
    else if (!ckpt_decoder_feed(pass->decoder, bytes, feed_plain, pass))
        flag_codec_fault(pass);
    pass->position += bytes.size;
    return !pass->is_stopped;
}

static bool is_plain(const ckpt_pass *pass)
{
    return !pass->is_stopped && !pass->decoder && !pass->hasher && !pass->slot->extent.consumer;
}

bool ckpt_pass_only_sums(const ckpt_pass *pass)
{
    return is_plain(pass) && pass->slot->extent.crc_kind && !pass->scans_values;
}

bool ckpt_pass_only_scans(const ckpt_pass *pass)
{
    return is_plain(pass) && !pass->slot->extent.crc_kind && pass->scans_values;
}

void ckpt_pass_feed_both(ckpt_pass *pass, ckpt_pass *host, ckpt_bytes bytes)
{
    pass->host = host;
    ckpt_pass_feed(pass, bytes);
    pass->host = NULL;
    host->position += bytes.size;
    host->plain_size += bytes.size;
}

size_t ckpt_pass_overhang(const ckpt_pass *pass)
{
    if (!pass->scans_values || pass->values.held == 0 || pass->is_stopped)
        return 0;
    return ckpt_min(pass->values.dtype->block_size - pass->values.held,
                    pass->slot->extent.size - pass->position);
}

static void finish_decoding(ckpt_pass *pass)
{
    const ckpt_extent *extent = &pass->slot->extent;
    const ckpt_decoding *state = ckpt_decoder_state(pass->decoder);
    if (!ckpt_decoder_finish(pass->decoder)) {
        flag_codec_fault(pass);
        return;
    }
    if (extent->decoded_size != CKPT_UNKNOWN && pass->plain_size < extent->decoded_size)
        flag_wrong_size(pass, "fewer");
    else if (state->surplus_size)
        ckpt_flag(
            pass->job, extent->may_trail ? CKPT_TRAILING : CKPT_MALFORMED,
            ckpt_item(ckpt_over(extent->file, extent->offset + extent->size - state->surplus_size,
                                state->surplus_size),
                      ckpt_extent_item(extent)),
            "the compressed stream is followed by %s", ckpt_size_text(state->surplus_size).text);
    pass->slot->is_proven = state->checksummed;
}

/* Turns the scan's indexes into places in the tensor and the file. */
static void locate_values(ckpt_pass *pass)
{
    const ckpt_extent *extent = &pass->slot->extent;
    ckpt_bad_values *found = &pass->values.found;
    ckpt_huge_values *huge = &found->huge;
    bool is_tile = extent->first_index == CKPT_UNKNOWN;
    if (is_tile)
        found->first_nan = found->first_inf = CKPT_UNKNOWN;
    uint64_t before = huge->first - (is_tile ? 0 : extent->first_index);
    huge->slot = (uint64_t)(pass->slot - pass->job->slots.items);
    huge->index = is_tile ? CKPT_UNKNOWN : huge->first;
    huge->offset = extent->codec ? CKPT_UNKNOWN
                                 : extent->offset + extent->header_size +
                                       before * extent->tensor->dtype->block_size;
}

static void add_values(ckpt_pass *pass)
{
    ckpt_job *job = pass->job;
    ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(pass->slot->extent.tensor);
    bool is_odd = ckpt_bad_values_any(&pass->values.found);
    bool is_blank = !pass->values.has_normal && !pass->is_stopped;
    if (!is_odd && !is_blank)
        return;
    locate_values(pass);
    pthread_mutex_lock(&job->lock);
    if (is_blank)
        tensor_state->blank_size += pass->position - pass->start;
    if (is_odd && !tensor_state->bad_values)
        tensor_state->bad_values = CKPT_NEW(&job->lasting, ckpt_bad_values);
    if (is_odd && tensor_state->bad_values)
        ckpt_bad_values_add(tensor_state->bad_values, &pass->values.found);
    pthread_mutex_unlock(&job->lock);
}

static void add_stats(ckpt_pass *pass)
{
    ckpt_job *job = pass->job;
    ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(pass->slot->extent.tensor);
    pthread_mutex_lock(&job->lock);
    if (!tensor_state->stats)
        tensor_state->stats = CKPT_NEW(&job->lasting, ckpt_value_stats);
    if (tensor_state->stats)
        ckpt_value_stats_add(tensor_state->stats, pass->values.stats);
    pthread_mutex_unlock(&job->lock);
}

static void add_to_job(ckpt_pass *pass)
{
    ckpt_job *job = pass->job;
    if (pass->scans_values)
        add_values(pass);
    if (pass->scans_values && pass->values.stats)
        add_stats(pass);
    if (pass->stream.count == 0)
        return;
    pthread_mutex_lock(&job->lock);
    job->count = (job->count == CKPT_UNKNOWN ? 0 : job->count) + pass->stream.count;
    pthread_mutex_unlock(&job->lock);
}

static void finish(ckpt_pass *pass)
{
    ckpt_slot *slot = pass->slot;
    const ckpt_extent *extent = &slot->extent;
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    if (pass->stream.extent && extent->consumer->end)
        extent->consumer->end(&pass->stream);
    if (pass->stream.extent && pass->stream.proven)
        slot->is_proven = true;
    if (pass->hasher && ckpt_hasher_finish(pass->hasher, digest))
        memcpy(slot->hash, digest, ckpt_hash_size(extent->hash_kind));
    else if (pass->hasher)
        run_out_of_memory(pass);
    if (extent->crc_kind)
        slot->crc ^= ckpt_crc_shift(extent->crc_kind, pass->crc, extent->size - pass->position);
    if (pass->zeros)
        close_zero_run(pass);
}

void ckpt_pass_end(ckpt_pass *pass, bool was_read)
{
    const ckpt_consumer *consumer = pass->slot->extent.consumer;
    if (!was_read && !pass->is_stopped)
        give_up(pass);
    if (pass->decoder && !pass->is_stopped)
        finish_decoding(pass);
    if (!pass->is_stopped)
        finish(pass);
    if (pass->stream.is_explained)
        pass->slot->state = CKPT_SLOT_DAMAGED;
    add_to_job(pass);
    if (pass->stream.extent && pass->stream.state && consumer->release)
        consumer->release(&pass->stream);
    ckpt_hasher_free(pass->hasher);
    ckpt_decoder_free(pass->decoder);
    ckpt_arena_release(&pass->arena);
}
