/*
 * Whether a local copy has the source's bytes. A receipt tells that best, then the store's
 * checksum, and failing both the source is read.
 *
 * A receipt is an extended attribute of a pulled file, and losing it only costs a read. It holds
 * little-endian u64: its version, which is 1; the id of the source; the file's mtime and CRC64NVME;
 * the size of a span; and for each span, the XOR of the CRC64NVME of its parts.
 */
#include <errno.h>

#include "repair/plan/draft.h"
#include "transfer/pull/pull.h"

#define RECEIPT_NAME "user.ckptcheck.pulled"

enum { RECEIPT_VERSION = 1, MOST_SPANS = 256 };

/* Reading on would cost more than fetching all of it again. */
enum { MOST_WRONG_PIECES = 8 };

typedef struct {
    uint64_t version, id, mtime, crc64, span_size, spans[MOST_SPANS];
} receipt;

static size_t size_of(size_t span_count)
{
    return offsetof(receipt, spans) + span_count * sizeof(uint64_t);
}

/* Returns how many spans there are, which is none for a small file. */
static size_t sum_spans(const ckpt_digests *digests, receipt *made)
{
    if (!digests->is_complete || digests->part_count < 2)
        return 0;
    uint64_t parts = (digests->part_count - 1) / MOST_SPANS + 1;
    made->span_size = htole64(parts * digests->part_size);
    for (uint64_t i = 0; i < digests->part_count; i++)
        made->spans[i / parts] ^= htole64(digests->parts[i].crc64);
    return (digests->part_count - 1) / parts + 1;
}

void ckpt_pull_write_receipt(const ckpt_import_file *file, int descriptor)
{
    struct stat status;
    if (!file->is_pinned || fstat(descriptor, &status) != 0)
        return;
    uint64_t mtime = (uint64_t)status.st_mtim.tv_sec * CKPT_SECOND + status.st_mtim.tv_nsec;
    receipt made = {htole64(RECEIPT_VERSION), htole64(file->id), htole64(mtime),
                    htole64(ckpt_pulled(file)->sums.crc64)};
    size_t count = sum_spans(&file->listed->local->digests, &made);
    (void)ckpt_disk_set_attribute(file->import->staging.disk, descriptor, RECEIPT_NAME,
                                  (ckpt_bytes){(const uint8_t *)&made, size_of(count)});
}

static bool load_receipt(const ckpt_import_file *file, receipt *found)
{
    return file->is_pinned &&
           ckpt_attribute_get(file->path, RECEIPT_NAME, found, sizeof *found) >=
               (ssize_t)size_of(0) &&
           le64toh(found->version) == RECEIPT_VERSION && le64toh(found->id) == file->id;
}

static bool is_deep(const ckpt_import_file *file)
{
    return file->import->transfer->request.options.flags[CKPT_FLAG_DEEP];
}

void ckpt_pull_read_receipt(ckpt_import_file *file)
{
    ckpt_pulled_file *own = ckpt_pulled(file);
    receipt found = {0};
    if (!file->old.path || file->is_staged || own->has_crc)
        return;
    if (!load_receipt(file, &found)) {
        /* Downloaders give a file its object's time. Of two local files, either may have rotted. */
        own->is_untouched = !found.version && file->import->store->is_remote &&
                            file->found.mtime == file->source->stat.mtime &&
                            file->found.size == file->origin.size;
        return;
    }
    own->has_receipt = true;
    own->has_crc = !is_deep(file);
    own->crc64 = le64toh(found.crc64);
    own->is_untouched = le64toh(found.mtime) == (uint64_t)file->found.mtime;
}

static void suspect(ckpt_import_file *file, ckpt_range range)
{
    ckpt_transfer *transfer = file->import->transfer;
    pthread_mutex_lock(&transfer->lock);
    (void)CKPT_PUSH(&transfer->arena, &file->suspects,
                    ckpt_range_overlap(range, (ckpt_range){0, file->origin.size}));
    pthread_mutex_unlock(&transfer->lock);
}

static void suspect_spans(ckpt_import_file *file)
{
    receipt then = {0}, now = {0};
    size_t count = sum_spans(&file->listed->local->digests, &now);
    uint64_t size = le64toh(now.span_size);
    if (load_receipt(file, &then) && then.span_size == now.span_size)
        for (size_t i = 0; i < count; i++)
            if (then.spans[i] != now.spans[i])
                suspect(file, (ckpt_range){i * size, size});
}

static const ckpt_source *checked_bytes(const ckpt_import_file *file)
{
    return file->is_staged ? &file->copy : &file->old.source;
}

static bool take_sums(ckpt_import_file *file, ckpt_sums *sums)
{
    return ckpt_import_disk_ok(
        file, ckpt_sums_take(sums, checked_bytes(file), (ckpt_range){0, file->origin.size}));
}

/* `name` is that of the checksum which decided. */
static ckpt_agreement compare_with_store(ckpt_import_file *file, ckpt_crc_kind embedded,
                                         const char **name)
{
    const ckpt_store *store = file->import->store;
    ckpt_sums stored = {0};
    if (!store->sums ||
        !ckpt_import_store_ok(file, store->sums(store, file->source->source, &stored)))
        return CKPT_SUMS_INCOMPARABLE;
    ckpt_agreement agreement =
        ckpt_sums_identify(&ckpt_pulled(file)->sums, &stored, embedded, name);
    ckpt_sums hashed = {.hash_kind = stored.hash_kind};
    return agreement == CKPT_SUMS_INCOMPARABLE && stored.hash_kind && take_sums(file, &hashed)
               ? ckpt_sums_compare(&hashed, &stored, name)
               : agreement;
}

typedef struct {
    ckpt_import_file *file;
    _Atomic uint64_t crc64, wrong_count;
} comparing;

static void compare_piece(void *context, size_t index)
{
    comparing *work = context;
    ckpt_import_file *file = work->file;
    ckpt_range range = ckpt_piece_range(file, index);
    if (work->wrong_count >= MOST_WRONG_PIECES || file->import->failed)
        return;
    uint8_t *buffer = ckpt_piece_buffer_take(&file->import->buffers, range.size);
    bool is_read = ckpt_import_disk_ok(
        file, buffer ? ckpt_source_read(&file->origin, range.offset, buffer, range.size) : ENOMEM);
    uint64_t crc = is_read ? ckpt_crc64_update(0, (ckpt_bytes){buffer, range.size}) : 0;
    work->crc64 ^= ckpt_crc64_shift(crc, file->origin.size - ckpt_range_end(range));
    if (is_read && (ckpt_source_read(checked_bytes(file), range.offset, buffer, range.size) ||
                    ckpt_crc64_update(0, (ckpt_bytes){buffer, range.size}) != crc)) {
        work->wrong_count++;
        suspect(file, range);
    }
    ckpt_piece_buffer_give(&file->import->buffers, buffer, range.size);
}

static bool compare_with_source(ckpt_import_file *file)
{
    ckpt_pulled_file *own = ckpt_pulled(file);
    comparing work = {file};
    file->suspects.count = 0;
    ckpt_endpoint_in_parallel(file->import->endpoint, ckpt_piece_count(file), compare_piece, &work);
    own->has_crc = work.wrong_count < MOST_WRONG_PIECES;
    own->crc64 = work.crc64;
    if (!own->has_crc)
        file->suspects = (ckpt_ranges){0};
    ckpt_ranges_merge(&file->suspects);
    return work.wrong_count == 0;
}

/* The next pull is spared the read, unless the file is also somebody else's. */
static void label_old(ckpt_import_file *file)
{
    struct stat status;
    int descriptor;
    if (ckpt_disk_open_to_lock(file->import->staging.disk, file->path, &descriptor) != 0)
        return;
    if (fstat(descriptor, &status) == 0 && status.st_nlink == 1)
        ckpt_pull_write_receipt(file, descriptor);
    (void)ckpt_disk_close(NULL, &descriptor);
}

static bool has_source_bytes(ckpt_import_file *file)
{
    ckpt_pulled_file *own = ckpt_pulled(file);
    if (file->origin.size == 0)
        return true;
    if (own->has_crc) {
        if (own->crc64 != own->sums.crc64 && !file->is_staged)
            suspect_spans(file);
        return own->crc64 == own->sums.crc64;
    }
    ckpt_agreement agreement =
        compare_with_store(file, file->listed->local->embedded_crc.kind, NULL);
    if (agreement == CKPT_SUMS_DIFFER || (agreement == CKPT_SUMS_AGREE && !is_deep(file)))
        return agreement == CKPT_SUMS_AGREE;
    bool is_same = compare_with_source(file);
    if (is_same && !file->is_staged && !own->has_receipt && !file->import->failed)
        label_old(file);
    return is_same;
}

static void confirm_download(ckpt_import_file *file)
{
    ckpt_pulled_file *own = ckpt_pulled(file);
    const char *name = NULL;
    own->is_confirmed = ckpt_import_disk_ok(file, own->sums.crc64 == file->crc64 ? 0 : EBADMSG);
    if (own->is_confirmed && compare_with_store(file, CKPT_CRC_NONE, &name) == CKPT_SUMS_DIFFER)
        own->wrong_sum = name;
}

void ckpt_pull_confirm(ckpt_import_file *file)
{
    ckpt_pulled_file *own = ckpt_pulled(file);
    const ckpt_digests *digests = &file->listed->local->digests;
    if (own->is_confirmed || file->state == CKPT_IMPORT_UNSEEN)
        return;
    own->sums = digests->is_complete ? digests->whole : CKPT_ALL_CRCS;
    int error = digests->is_complete ? 0
                                     : ckpt_sums_take(&own->sums, checked_bytes(file),
                                                      (ckpt_range){0, file->origin.size});
    /* An old file that the disk cannot read any more is damaged like any other. */
    bool is_lost = error == EIO && !file->is_staged;
    if (!is_lost && !ckpt_import_disk_ok(file, error))
        return;
    if (file->is_staged && !file->is_patched) {
        confirm_download(file);
        return;
    }
    own->is_faulty |= is_lost;
    own->is_confirmed = !is_lost && has_source_bytes(file);
    if (!file->is_staged) {
        file->state = own->is_confirmed ? CKPT_IMPORT_SKIPPED : CKPT_IMPORT_DIFFERENT;
    } else if (!own->is_confirmed) {
        file->is_patched = false;
        ckpt_import_want(file);
    }
}
