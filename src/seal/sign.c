/* Decides what a signature lists and what it leaves out, so that any verifier finds the same. */
#include "seal/sign_bundle.h"

typedef struct {
    const char *path; /* below the model's folder */
    ckpt_stat stat;
} item;

typedef struct {
    ckpt_arena *arena;
    const ckpt_request *request;
    const ckpt_model *model;
    ckpt_signed_files manifest;
    ckpt_map listed;  /* the resources, and the folders on the way to them */
    ckpt_map ignored; /* the manifest's */
    CKPT_LIST(item) found;
    const char *listing; /* the folder whose items are arriving */
    const char *error_text;
} signer;

const char *ckpt_signature_name(ckpt_arena *arena, const ckpt_model *model)
{
    return model->name ? ckpt_arena_printf(arena, "%s" CKPT_SIGNATURE_SUFFIX, model->name)
                       : CKPT_SIGNATURE_NAME;
}

static const char *shown(const signer *self, const char *path)
{
    const char *folder = self->model->folder;
    if (!path[0])
        return folder;
    return ckpt_text_is(folder, ".") ? path : ckpt_path_join(self->arena, folder, path);
}

static void refuse(signer *self, const char *path, const char *reason)
{
    if (!self->error_text)
        self->error_text =
            ckpt_arena_printf(self->arena, "%s cannot be signed: %s", shown(self, path), reason);
}

static bool is_utf8(const char *text)
{
    return ckpt_utf8_valid_size(ckpt_bytes_of(text)) == strlen(text);
}

static bool has(const ckpt_map *set, const char *path)
{
    return ckpt_map_get(set, ckpt_bytes_of(path)) != NULL;
}

static void require_utf8(signer *self, const char *path)
{
    if (!is_utf8(path))
        refuse(self, path, "its name is not UTF-8");
}

static void ignore(signer *self, const char *path)
{
    bool added = false;
    require_utf8(self, path);
    if (!has(&self->listed, path))
        ckpt_map_put(self->arena, &self->ignored, ckpt_bytes_of(path), &added);
    if (added)
        (void)CKPT_PUSH(self->arena, &self->manifest.ignored, path);
}

static void list_resource(signer *self, const ckpt_hashed_file *file)
{
    ckpt_bytes path = ckpt_bytes_of(file->path);
    ckpt_bytes outermost = ckpt_bytes_first(path, strcspn(file->path, "/"));
    if (ckpt_map_get(&self->ignored, outermost))
        return;
    require_utf8(self, file->path);
    for (size_t end = 1; end <= path.size; end++)
        if (end == path.size || path.data[end] == '/')
            ckpt_map_put(self->arena, &self->listed, ckpt_bytes_first(path, end), NULL);
    (void)CKPT_PUSH(self->arena, &self->manifest.resources, *file);
}

static bool note_item(void *context, const char *name, const ckpt_stat *stat)
{
    signer *self = context;
    return CKPT_PUSH(self->arena, &self->found,
                     (item){ckpt_path_join(self->arena, self->listing, name), *stat});
}

static void list_folder(signer *self, const char *path)
{
    const ckpt_store *store = self->request->store;
    self->listing = path;
    int error = store->list(store, shown(self, path), note_item, self);
    if (error)
        refuse(self, path, ckpt_errno_text(error).text);
}

/* A link to a folder that holds nothing listed repeats another part of the model. */
static bool is_left_out(const signer *self, const item *found)
{
    const char *name = ckpt_path_name(found->path);
    if (ckpt_options_exclude(&self->request->options, shown(self, found->path)) ||
        has(&self->model->left_out, found->path))
        return true;
    if (found->stat.kind == CKPT_KIND_FOLDER)
        return found->stat.is_link || ckpt_text_is(name, ".git");
    return ckpt_needs_no_signature(name) || ckpt_text_ends(name, CKPT_SIGNATURE_SUFFIX);
}

static void account_for(signer *self, item found)
{
    bool is_listed = has(&self->listed, found.path);
    if (!is_listed && self->model->name)
        return;
    self->manifest.has_links |= found.stat.is_link;
    if (has(&self->ignored, found.path))
        return;
    if (!is_listed && is_left_out(self, &found))
        ignore(self, found.path);
    else if (found.stat.kind == CKPT_KIND_FOLDER)
        list_folder(self, found.path);
    else if (found.stat.kind != CKPT_KIND_FILE)
        refuse(self, found.path, "it is not a regular file, nor a link to one");
    else if (!is_listed)
        refuse(self, found.path, "it was not there, or not at rest, when the others were read");
}

static const char *subject_of(const signer *self)
{
    const ckpt_store *store = self->request->store;
    const char *name = self->model->name;
    char resolved[PATH_MAX];
    if (!name && store->resolve && store->resolve(store, self->model->folder, resolved) == 0)
        name = ckpt_arena_string(self->arena, ckpt_path_name(resolved));
    return name && name[0] && is_utf8(name) ? name : "model";
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const ckpt_hashed_file *)a)->path, ((const ckpt_hashed_file *)b)->path);
}

static void draw_up_manifest(signer *self)
{
    const ckpt_model *model = self->model;
    ckpt_signed_files *manifest = &self->manifest;
    if (!model->name) {
        ignore(self, CKPT_SIGNATURE_NAME);
        for (const char *const *path = ckpt_git_paths; *path; path++)
            ignore(self, *path);
    }
    CKPT_EACH (file, &model->files)
        list_resource(self, file);
    for (const char *const *path = ckpt_folder_sidecars; !model->name && *path; path++)
        ignore(self, *path);
    list_folder(self, "");
    for (size_t i = 0; i < self->found.count && !self->error_text; i++)
        account_for(self, self->found.items[i]);
    if (manifest->resources.count == 0)
        refuse(self, model->name ? model->name : "", "it has no files");
    if (manifest->resources.count == 1 &&
        ckpt_text_is(model->name, manifest->resources.items->path))
        manifest->resources.items->path = CKPT_WHOLE_MODEL;
    manifest->subject = subject_of(self);
    CKPT_SORT(&manifest->resources, compare_files);
    ckpt_strings_sort(&manifest->ignored);
}

ckpt_bytes ckpt_sign(ckpt_arena *arena, const ckpt_request *request, const ckpt_key *key,
                     const ckpt_model *model, const char **error_text)
{
    signer self = {arena, request, model};
    draw_up_manifest(&self);
    ckpt_bytes bundle = {0};
    if (!self.error_text)
        bundle = ckpt_write_bundle(arena, key, &self.manifest);
    if (bundle.size == 0)
        *error_text = self.error_text && arena->state == CKPT_ARENA_OK
                          ? self.error_text
                          : "there is not enough memory to sign";
    return bundle;
}
