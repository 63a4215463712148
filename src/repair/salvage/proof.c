/*
 * The check of the new files. They are shown in a store of their own, since their temporary names
 * mean nothing to a reader, and nothing around them has a say in it.
 */
#include <errno.h>

#include "repair/salvage/salvage.h"

typedef struct {
    ckpt_store store;
    const ckpt_salvager *salvager;
    const char *stem;
} showcase;

static ckpt_salvage_file *file_at(const ckpt_store *store, const char *path)
{
    const showcase *shown = (const showcase *)store;
    CKPT_EACH (file, &shown->salvager->files)
        if (ckpt_text_starts(path, shown->stem) &&
            ckpt_text_is(path + strlen(shown->stem), (*file)->suffix))
            return *file;
    return NULL;
}

static int list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    (void)path;
    const showcase *shown = (const showcase *)store;
    CKPT_EACH (file, &shown->salvager->files) {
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

static void judge(ckpt_salvager *salvager, const ckpt_report *report)
{
    const ckpt_artifact *artifact = report->artifacts.count ? report->artifacts.items : NULL;
    if (!artifact) {
        ckpt_salvage_refuse(salvager, "the result would be of no use by itself");
        return;
    }
    CKPT_EACH (finding, &artifact->findings) {
        if (finding->severity == CKPT_TROUBLE)
            ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "the result could not be checked: %s",
                              finding->message);
        else if (salvager->copies.count ? ckpt_finding_is_loss(finding)
                                        : finding->severity == CKPT_ERROR)
            ckpt_salvage_refuse(salvager,
                                ckpt_arena_printf(&salvager->result->arena,
                                                  "the result would be damaged too: %s%s%s",
                                                  finding->item ? finding->item : "",
                                                  finding->item ? ": " : "", finding->message));
    }
    if (artifact->status >= CKPT_DAMAGED)
        ckpt_salvage_refuse(salvager, "the result does not pass the check");
    salvager->result->is_proven = artifact->status == CKPT_VERIFIED;
}

ckpt_error ckpt_salvage_prove(ckpt_salvager *salvager)
{
    bool is_prefix = salvager->files.items[0]->suffix[0];
    const char *stem =
        ckpt_arena_printf(&salvager->result->arena, "/new%s", is_prefix ? "" : salvager->extension);
    showcase shown = {{list, stat_path, open_file, read_file, close_file}, salvager, stem};
    /* The user's limits hold, but no rule that could forgive a fault. */
    ckpt_request plain = salvager->request;
    memset(plain.options.flags, 0, sizeof plain.options.flags);
    memset(plain.options.rules, 0, sizeof plain.options.rules);
    plain.store = &shown.store;
    ckpt_report *report;
    ckpt_error error = ckpt_request_run(&plain, &stem, 1, &report);
    if (!error)
        judge(salvager, report);
    ckpt_report_free(report);
    return error;
}
