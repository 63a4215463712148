/* From the bytes that a hook gives to files that replace nothing. */
#include <errno.h>
#include <zlib.h>

#include "repair/salvage/salvage.h"

static bool succeeded(ckpt_salvage_writer *writer, const char *path, int error)
{
    if (error)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s cannot be written: %s", path,
                          error == EBUSY ? "another process is writing it"
                                         : ckpt_errno_text(error).text);
    return error == 0;
}

static void write_out(ckpt_salvage_writer *writer, ckpt_bytes bytes)
{
    ckpt_salvage_file *file = writer->files.items[writer->files.count - 1];
    ckpt_output *output = &file->output;
    if (bytes.size && ckpt_salvage_goes_on(writer))
        succeeded(writer, output->path,
                  ckpt_disk_write(output->disk, output->descriptor, file->size, bytes));
    file->size += bytes.size;
}

static void write_pending(ckpt_salvage_writer *writer)
{
    if (writer->pending_size)
        write_out(writer, (ckpt_bytes){writer->pending, writer->pending_size});
    writer->pending_size = 0;
}

static void *allocate_for_zlib(void *arena, unsigned count, unsigned size)
{
    return ckpt_arena_array(arena, count, size);
}

static void free_for_zlib(void *arena, void *block)
{
    (void)arena, (void)block;
}

static z_stream *new_packer(ckpt_arena *arena, ckpt_codec codec)
{
    enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 };
    z_stream *packer = CKPT_NEW(arena, z_stream);
    if (!packer)
        return NULL;
    *packer = (z_stream){.zalloc = allocate_for_zlib, .zfree = free_for_zlib, .opaque = arena};
    int bits = MAX_WBITS + (codec == CKPT_CODEC_GZIP ? GZIP_WRAPPER : 0);
    return deflateInit2(packer, Z_DEFAULT_COMPRESSION, Z_DEFLATED, bits, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK
               ? packer
               : NULL;
}

static void pack(ckpt_salvage_writer *writer, ckpt_bytes bytes, int flush)
{
    z_stream *packer = writer->packer;
    packer->next_in = (uint8_t *)bytes.data;
    packer->avail_in = (unsigned)bytes.size;
    do {
        if (writer->pending_size == CKPT_SALVAGE_CHUNK)
            write_pending(writer);
        packer->next_out = writer->pending + writer->pending_size;
        packer->avail_out = (unsigned)(CKPT_SALVAGE_CHUNK - writer->pending_size);
        (void)deflate(packer, flush); /* it fails only on misuse */
        writer->pending_size = CKPT_SALVAGE_CHUNK - packer->avail_out;
    } while (packer->avail_out == 0);
}

void ckpt_salvage_flush(ckpt_salvage_writer *writer)
{
    if (writer->packer)
        pack(writer, (ckpt_bytes){0}, Z_FINISH);
    writer->packer = NULL;
    write_pending(writer);
}

void ckpt_salvage_writer_begin(ckpt_salvage_writer *writer, const char *suffix, ckpt_codec codec)
{
    ckpt_arena *arena = &writer->result->arena;
    ckpt_salvage_flush(writer);
    ckpt_salvage_file *file = CKPT_NEW(arena, ckpt_salvage_file);
    const char *path = ckpt_arena_printf(arena, "%s%s", writer->result->out, suffix);
    if (!file || !ckpt_salvage_goes_on(writer) || !CKPT_PUSH(arena, &writer->files, file))
        return;
    file->suffix = ckpt_arena_string(arena, suffix);
    if (writer->is_dry)
        return;
    succeeded(writer, path, ckpt_output_open(&file->output, writer->disk, path, &writer->access));
    if (codec == CKPT_CODEC_GZIP || codec == CKPT_CODEC_ZLIB)
        writer->packer = new_packer(arena, codec);
}

static void put_piece(ckpt_salvage_writer *writer, ckpt_bytes piece)
{
    if (writer->packer) {
        pack(writer, piece, Z_NO_FLUSH);
        return;
    }
    if (piece.size > CKPT_SALVAGE_CHUNK - writer->pending_size)
        write_pending(writer);
    if (piece.size == CKPT_SALVAGE_CHUNK) {
        write_out(writer, piece);
        return;
    }
    memcpy(writer->pending + writer->pending_size, piece.data, piece.size);
    writer->pending_size += piece.size;
}

bool ckpt_salvage_writer_put(ckpt_salvage_writer *writer, ckpt_bytes bytes)
{
    bool goes_on = ckpt_salvage_goes_on(writer);
    for (; goes_on && !writer->is_dry && bytes.size;
         bytes = ckpt_bytes_after(bytes, CKPT_SALVAGE_CHUNK))
        put_piece(writer, ckpt_bytes_first(bytes, CKPT_SALVAGE_CHUNK));
    return goes_on;
}

bool ckpt_salvage_writer_copy(ckpt_salvage_writer *writer, ckpt_entry *file, uint64_t offset,
                              uint64_t size)
{
    for (uint64_t end = offset + size; offset < end && !writer->is_dry; offset += size) {
        size = ckpt_min(end - offset, CKPT_SALVAGE_CHUNK);
        if (!ckpt_salvage_goes_on(writer) ||
            !ckpt_read(writer->input->job, file, offset, writer->chunk, size))
            return false;
        put_piece(writer, (ckpt_bytes){writer->chunk, size});
    }
    return ckpt_salvage_goes_on(writer);
}

void ckpt_salvage_require_free(ckpt_salvage_writer *writer, const char *path)
{
    ckpt_stat stat;
    int error = ckpt_local_store.stat(&ckpt_local_store, path, &stat);
    if (error == 0)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE,
                          "%s exists, and is never overwritten; name a new file or prefix", path);
    else if (error != ENOENT)
        succeeded(writer, path, error);
}

/* Whether the file is in place already, as after a salvage that stopped between two files. */
static bool is_there(ckpt_salvage_writer *writer, const ckpt_output *output)
{
    int old;
    int error = ckpt_disk_open(output->disk, output->path, &old);
    bool is_same = true;
    size_t size = CKPT_SALVAGE_CHUNK, old_size = 0;
    for (uint64_t offset = 0; !error && is_same && size == CKPT_SALVAGE_CHUNK; offset += size) {
        error = ckpt_disk_read(output->disk, old, offset, writer->pending, size, &old_size);
        if (!error)
            error = ckpt_disk_read(output->disk, output->descriptor, offset, writer->chunk, size,
                                   &size);
        is_same = size == old_size && memcmp(writer->chunk, writer->pending, size) == 0;
    }
    (void)ckpt_disk_close(NULL, &old);
    return !error && is_same;
}

void ckpt_salvage_commit(ckpt_salvage_writer *writer)
{
    ckpt_salvage_file **last = writer->files.items + writer->files.count - 1;
    CKPT_EACH (file, &writer->files) {
        if (file < last && !writer->is_dry && is_there(writer, &(*file)->output))
            ckpt_output_abort(&(*file)->output);
        else
            ckpt_salvage_require_free(writer,
                                      ckpt_arena_printf(&writer->result->arena, "%s%s",
                                                        writer->result->out, (*file)->suffix));
    }
    CKPT_EACH (file, &writer->files)
        if ((*file)->output.is_open && ckpt_salvage_goes_on(writer))
            succeeded(writer, (*file)->output.path, ckpt_output_commit_new(&(*file)->output));
    writer->result->is_written = !writer->is_dry && ckpt_salvage_goes_on(writer);
}

void ckpt_salvage_discard(ckpt_salvage_writer *writer)
{
    CKPT_EACH (file, &writer->files)
        ckpt_output_abort(&(*file)->output);
}
