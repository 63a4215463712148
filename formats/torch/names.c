/* Which names promise a torch file. Most of them have other uses too. */
#include "common/table_footer.h"
#include "torch/torch.h"

static bool is_text(ckpt_bytes head)
{
    for (size_t i = 0; i < head.size; i++)
        if (head.data[i] < ' ' && (head.data[i] < '\t' || head.data[i] > '\r'))
            return false;
    /* Short of 4 bytes, "PK" or a pickle's first byte may be all that is left of a save. */
    return head.size >= 4 || (head.size && head.data[0] != 'P' && head.data[0] < 0x80);
}

static bool names_a_save(const char *name)
{
    static const char *const patterns[] = {
        "model.pt*",  "optimizer.pt*",    "scheduler.pt*",  "scaler.pt",
        "rng_state*", "weights.pt*",      "best.pt*",       "last.pt*",
        "ckpt*",      "checkpoint[._-]*", "consolidated.*", "*_states.pt",
        NULL};
    return ckpt_text_matches_any(name, patterns);
}

/* A .pth may list paths; a .pt may be a script or Portuguese, but one line is a server's error. */
bool ckpt_torch_is_other_text(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    bool has_lines = ckpt_bytes_contain(ckpt_bytes_trim(head), "\n");
    return (ckpt_text_ends(file->name, ".pth") ||
            (ckpt_text_ends(file->name, ".pt") && has_lines)) &&
           is_text(head) && !names_a_save(file->name);
}

static bool is_path_file(const ckpt_entry *file)
{
    return ckpt_text_ends(file->name, ".pth") && file->parent &&
           (ckpt_text_is(file->parent->name, "site-packages") ||
            ckpt_text_is(file->parent->name, "dist-packages"));
}

/* Zope and Chameleon page templates. */
static bool is_template(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_text_ends(file->name, ".pt") && is_text(head) &&
           (ckpt_bytes_contain(head, "tal:") || ckpt_bytes_contain(head, "${"));
}

/* MindSpore writes a protobuf, and TensorFlow 1 a table. */
static bool is_foreign_checkpoint(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_text_ends(file->name, ".ckpt") &&
           ((ckpt_bytes_starts(ckpt_head(job, file), CKPT_LITERAL("\n")) &&
             !is_text(ckpt_head(job, file))) ||
            ckpt_tf_has_footer(job, file));
}

/* Every file is asked, so this makes do without pattern matching. */
static bool has_torch_name(const char *name)
{
    static const char *const endings[] = {".pt",  ".pth",     ".ckpt",  ".ptl",
                                          ".pt2", ".pth.tar", ".pt.tar"};
    static const char *const bin_starts[] = {"pytorch_model", "adapter_model.",
                                             "diffusion_pytorch_model", "training_args."};
    for (size_t i = 0; i < CKPT_COUNT(endings); i++)
        if (ckpt_text_ends(name, endings[i]))
            return true;
    for (size_t i = 0; i < CKPT_COUNT(bin_starts) && ckpt_text_ends(name, ".bin"); i++)
        if (ckpt_text_starts(name, bin_starts[i]))
            return true;
    return false;
}

/* The flatbuffer that the mobile interpreter can load instead of a zip. */
static bool is_flatbuffer(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_bytes_starts(ckpt_bytes_after(ckpt_head(job, file), 4), CKPT_LITERAL("PTMF"));
}

bool ckpt_torch_is_promised(ckpt_job *job, ckpt_entry *file)
{
    return has_torch_name(file->name) && !is_path_file(file) && !is_template(job, file) &&
           !is_foreign_checkpoint(job, file) && !is_flatbuffer(job, file);
}
