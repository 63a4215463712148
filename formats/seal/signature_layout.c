#include "seal/signature_layout.h"

#include "seal/seal.h"

const char *const ckpt_git_paths[] = {".git", ".gitattributes", ".github", ".gitignore", NULL};

const char *const ckpt_folder_sidecars[] = {CKPT_SEAL_NAME, CKPT_SUMS_NAME, NULL};

bool ckpt_needs_no_signature(const char *name)
{
    return ckpt_names_sidecar(name) || ckpt_text_ends(name, CKPT_SEAL_SUFFIX) ||
           ckpt_text_is(name, CKPT_SUMS_NAME);
}

ckpt_bytes ckpt_signed_message(ckpt_arena *arena, ckpt_bytes payload)
{
    const char *header = ckpt_arena_printf(arena, "DSSEv1 %zu %s %zu ", strlen(CKPT_PAYLOAD_TYPE),
                                           CKPT_PAYLOAD_TYPE, payload.size);
    ckpt_buffer message = {0};
    bool is_whole = header[0] && ckpt_buffer_append(arena, &message, ckpt_bytes_of(header)) &&
                    ckpt_buffer_append(arena, &message, payload);
    return is_whole ? ckpt_buffer_bytes(&message) : (ckpt_bytes){0};
}
