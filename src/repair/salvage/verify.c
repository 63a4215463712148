/*
 * The check of the new files. They are shown in a store of their own, since their temporary names
 * mean nothing to a reader, and nothing around them has a say in it.
 */
#include <errno.h>

#include "repair/salvage/salvage.h"

typedef struct {
    ckpt_store store;
    const ckpt_salvage_writer *writer;
    const char *stem;
} output_store;

static ckpt_salvage_file *file_at(const ckpt_store *store, const char *path)
{
    const output_store *shown = (const output_store *)store;
    CKPT_EACH (file, &shown->writer->files)
        if (ckpt_text_starts(path, shown->stem) &&
            ckpt_text_is(path + strlen(shown->stem), (*file)->suffix))
            return *file;
    return NULL;
}

static int list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    (void)path;
    const output_store *shown = (const output_store *)store;
    CKPT_EACH (file, &shown->writer->files) {
        char name[NAME_MAX + 1];
        (void)snprintf(name, sizeof name, "%s%s", ckpt_path_name(shown->stem), (*file)->suffix);
        if (!visit(context, name, &(ckpt_stat){.size = (*file)->size, .kind = CKPT_KIND_FILE}))
            break;
    }
    return 0;
}

static int stat_path(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    const ckpt_salvage_file *file = file_at(store, path);
    *stat = file ? (ckpt_stat){.size = file->size, .kind = CKPT_KIND_FILE}
                 : (ckpt_stat){.kind = CKPT_KIND_FOLDER};
    return file || ckpt_text_is(path, "/") ? 0 : ENOENT;
}

static int open_file(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                     ckpt_handle *handle)
{
    (void)mode;
    handle->pointer = file_at(store, path);
    return handle->pointer ? 0 : ENOENT;
}

static int read_file(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived)
{
    (void)store;
    const ckpt_output *output = &((const ckpt_salvage_file *)handle.pointer)->output;
    return ckpt_disk_read(output->disk, output->descriptor, offset, buffer, size, arrived);
}

static void close_file(const ckpt_store *store, ckpt_handle handle)
{
    (void)store, (void)handle;
}

static void judge(ckpt_salvage_writer *writer, const ckpt_report *report)
{
    const ckpt_artifact *artifact = report->artifacts.count ? report->artifacts.items : NULL;
    if (!artifact) {
        ckpt_salvage_writer_refuse(writer, "the result would be of no use by itself");
        return;
    }
    CKPT_EACH (finding, &artifact->findings) {
        if (finding->severity == CKPT_TROUBLE)
            ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "the result could not be checked: %s",
                              finding->message);
        else if (writer->copies.count ? ckpt_finding_is_loss(finding)
                                      : finding->severity == CKPT_ERROR)
            ckpt_salvage_writer_refuse(
                writer,
                ckpt_arena_printf(&writer->result->arena, "the result would be damaged too: %s%s%s",
                                  finding->item ? finding->item : "", finding->item ? ": " : "",
                                  finding->message));
    }
    if (artifact->status >= CKPT_DAMAGED)
        ckpt_salvage_writer_refuse(writer, "the result does not pass the check");
    writer->result->is_proven = artifact->status == CKPT_VERIFIED;
}

ckpt_error ckpt_salvage_verify(ckpt_salvage_writer *writer)
{
    bool is_prefix = writer->files.items[0]->suffix[0];
    const char *stem =
        ckpt_arena_printf(&writer->result->arena, "/new%s", is_prefix ? "" : writer->extension);
    output_store shown = {{list, stat_path, open_file, read_file, close_file}, writer, stem};
    /* The user's limits hold, but no rule that could forgive a fault. */
    ckpt_request plain = writer->request;
    memset(plain.options.flags, 0, sizeof plain.options.flags);
    memset(plain.options.rules, 0, sizeof plain.options.rules);
    plain.store = &shown.store;
    ckpt_report *report;
    ckpt_error error = ckpt_request_run(&plain, &stem, 1, &report);
    if (!error)
        judge(writer, report);
    ckpt_report_free(report);
    return error;
}
