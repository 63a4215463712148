#include "seal/sealed.h"

#include <glob.h>

#include "support/tensors.h"

int try_seal(const char *target, ckpt_seal_options how)
{
    ckpt_sealing *sealing;
    ckpt_error error = ckpt_write_seal(test_options(), &how, target, &sealing);
    int status = error ? 2 : ckpt_sealing_exit_status(sealing);
    ckpt_sealing_free(sealing);
    return status;
}

const ckpt_seal *load_seal(const char *path)
{
    ckpt_fault fault = {0};
    const ckpt_seal *seal = ckpt_seal_parse(test_arena(), read_file(path), &fault);
    REQUIRE(seal, "%s: %s", path, fault.reason);
    return seal;
}

uint64_t write_model(uint64_t kib)
{
    enum { COLUMNS = 1024 / sizeof(float) };
    return write_matrix(&containers[SAFETENSORS], dense_values(kib * COLUMNS), kib, COLUMNS);
}

void write_noise(const char *path, size_t size)
{
    uint8_t *bytes = ckpt_arena_alloc(test_arena(), size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(1 + random_below(255));
    write_file(path, (ckpt_bytes){bytes, size});
}

size_t count_matches(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}
