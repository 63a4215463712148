/*
 * The least that a checker of float32 tensors can do, for `make bench` to compare with: it reads a
 * file on every core and, unless told to only read, takes CRC32Cs and looks for NaN and infinity.
 * It shares no code with ckptcheck, and parses and combines nothing.
 */
#include <fcntl.h>
#include <isa-l/crc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER = 256 * 1024, SHARE = 16 * BUFFER, EXPONENT = 0x7f800000 };

static int file;
static bool only_reads;
static atomic_long next_share;
static atomic_uint crcs, odd_buffers;

static bool has_odd_value(const uint32_t *values, size_t count)
{
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = (values[i] & EXPONENT) > greatest ? values[i] & EXPONENT : greatest;
    return greatest == EXPONENT;
}

static bool read_share(off_t start, void *buffer)
{
    for (off_t offset = start; offset < start + SHARE; offset += BUFFER) {
        ssize_t size = pread(file, buffer, BUFFER, offset);
        if (size <= 0)
            return false;
        if (only_reads)
            continue;
        crcs ^= crc32_iscsi(buffer, (int)size, 0);
        odd_buffers += has_odd_value(buffer, (size_t)size / sizeof(uint32_t));
    }
    return true;
}

static void *work(void *unused)
{
    void *buffer = aligned_alloc(4096, BUFFER);
    while (buffer && read_share(next_share++ * SHARE, buffer))
        continue;
    free(buffer);
    return unused;
}

int main(int count, char **words)
{
    cpu_set_t cpus;
    file = count == 3 ? open(words[2], O_RDONLY) : -1;
    if (file < 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        (void)fputs("usage: floor read|check FILE\n", stderr);
        return 2;
    }
    only_reads = strcmp(words[1], "read") == 0;
    pthread_t threads[CPU_SETSIZE];
    int started = 0;
    while (started < CPU_COUNT(&cpus) - 1 && !pthread_create(&threads[started], NULL, work, NULL))
        started++;
    work(NULL);
    while (started)
        pthread_join(threads[--started], NULL);
    printf("%08x %u\n", crcs, odd_buffers);
    return 0;
}
