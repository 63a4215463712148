/* Tells the engine what a torch pickle holds, whichever container it came from. */
#include "torch/contents.h"

/* DeepSpeed's ZeRO-3 leaves empty weights in its model files, and the values in other files. */
static bool has_placeholders(const ckpt_pickle *root)
{
    return ckpt_pickle_get(root, "ds_version") || ckpt_pickle_get(root, "dp_world_size");
}

static uint64_t first_index_of(const ckpt_torch_view *view)
{
    return view->is_reordered ? CKPT_UNKNOWN : 0;
}

static const ckpt_tensor *declare_owner(ckpt_job *job, const ckpt_torch_view *owner)
{
    ckpt_torch_storage *storage = owner->storage;
    if (storage->tensor)
        return storage->tensor;
    ckpt_extent extent = storage->extent;
    extent.tensor = storage->tensor = ckpt_add_tensor(job, &owner->tensor);
    extent.item = NULL;
    extent.first_index = first_index_of(owner);
    /* What no tensor shows may never have been initialised, so its values mean nothing. */
    extent.is_opaque |= !owner->is_dense || owner->span != storage->size;
    storage->scanned_size = extent.is_opaque ? 0 : CKPT_UNKNOWN;
    ckpt_add_extent(job, &extent);
    return storage->tensor;
}

/* Slices of one flat buffer are scanned one by one, until they would cover it twice over. */
static void scan_slice(ckpt_job *job, const ckpt_torch_view *view, const ckpt_tensor *tensor)
{
    ckpt_torch_storage *storage = view->storage;
    const ckpt_extent *whole = &storage->extent;
    if (!view->is_dense || whole->is_opaque || whole->codec != CKPT_CODEC_NONE ||
        !ckpt_fits(view->span, storage->scanned_size, 2 * storage->size))
        return;
    storage->scanned_size += view->span;
    ckpt_add_extent(job, &(ckpt_extent){.file = whole->file,
                                        .offset = whole->offset + view->offset,
                                        .size = view->span,
                                        .tensor = tensor,
                                        .first_index = first_index_of(view)});
}

static bool is_tied(const ckpt_torch_view *view, const ckpt_torch_view *owner)
{
    const ckpt_tensor *own = &view->tensor, *other = &owner->tensor;
    return !view->is_reordered && !owner->is_reordered && view->strides &&
           view->offset == owner->offset && own->size == other->size && own->dtype == other->dtype;
}

static void box_view(ckpt_job *job, const ckpt_torch_view *view, const ckpt_tensor *tensor)
{
    ckpt_extent extent = view->storage->extent;
    extent.tensor = tensor;
    /* Without strides, only the size of a packed type's elements can be off. */
    bool is_encoded = extent.is_opaque || (!view->strides && view->span == 0);
    ckpt_add_box(job, &extent,
                 &(ckpt_box){.strides = view->strides,
                             .skipped_size = view->offset,
                             .is_encoded = is_encoded});
}

static void declare_view(ckpt_job *job, ckpt_entry *file, const ckpt_torch_contents *contents,
                         ckpt_torch_view *view)
{
    const ckpt_torch_storage *storage = view->storage;
    const ckpt_torch_view *owner = &contents->views.items[storage->owner];
    const ckpt_tensor *tensor = declare_owner(job, owner);
    if (view != owner) {
        view->tensor.storage = tensor;
        tensor = ckpt_add_tensor(job, &view->tensor);
    }
    /* The owner is declared first, but gets its box only in its turn. */
    if (view > owner && is_tied(view, owner))
        ckpt_tie_tensor(tensor, storage->tensor);
    else
        box_view(job, view, tensor);
    if (ckpt_fits(view->offset, view->span, storage->size))
        scan_slice(job, view, tensor);
    else
        ckpt_flag(job, CKPT_MALFORMED, ckpt_item(ckpt_in(file), view->tensor.name),
                  "its offset, shape and strides reach beyond its storage of %s",
                  ckpt_size_text(storage->size).text);
}

void ckpt_torch_declare_tensors(ckpt_job *job, ckpt_entry *file, ckpt_torch_contents *contents)
{
    bool may_be_empty = has_placeholders(contents->root);
    CKPT_EACH (view, &contents->views) {
        view->tensor.big_endian = contents->big_endian;
        view->tensor.is_placeholder = may_be_empty && view->tensor.size == 0;
    }
    CKPT_EACH (view, &contents->views)
        declare_view(job, file, contents, view);
    if (!contents->is_partial)
        return;
    ckpt_declare_unproven(job, file);
    ckpt_advise(job,
                ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file),
                          "its pickle holds too many objects to find every tensor in it"),
                "raise --max-memory");
}

void ckpt_torch_declare_save(ckpt_job *job, const ckpt_pickle *root)
{
    static const struct {
        const char *version_key, *step_key, *writer, *title;
        const char *state_key; /* for a save that is one file: what resuming needs in it */
    } frameworks[] = {
        {"pytorch-lightning_version", "global_step", "PyTorch Lightning", "Lightning checkpoint",
         "optimizer_states"},
        {"ds_version", "global_steps", "DeepSpeed", "DeepSpeed rank file"},
    };
    ckpt_declare_save(job, NULL);
    for (size_t i = 0; i < CKPT_COUNT(frameworks); i++) {
        const char *version = ckpt_pickle_string(ckpt_pickle_get(root, frameworks[i].version_key));
        uint64_t step;
        if (!version)
            continue;
        ckpt_declare_writer(job, "%s %s", frameworks[i].writer, version);
        ckpt_declare_title(job, "%s", frameworks[i].title);
        if (ckpt_pickle_u64(ckpt_pickle_get(root, frameworks[i].step_key), &step))
            ckpt_declare_step(job, step);
        if (frameworks[i].state_key)
            ckpt_declare_save_kind(job, ckpt_pickle_get(root, frameworks[i].state_key)
                                            ? CKPT_SAVE_WHOLE_FILE
                                            : CKPT_SAVE_WEIGHTS_ONLY);
        return;
    }
}
