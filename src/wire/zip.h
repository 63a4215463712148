/*
 * The records of a zip archive: https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT
 *
 *     (local header, data, [descriptor])...
 *     directory entry...  [zip64 record, locator]  end record
 *
 * Every `archive` cursor spans the whole archive from offset 0, and is not advanced.
 */
#ifndef CKPT_WIRE_ZIP_H
#define CKPT_WIRE_ZIP_H

#include "wire/cursor.h"

#define CKPT_ZIP_MAGIC "PK\3\4"
#define CKPT_ZIP_EMPTY_MAGIC "PK\5\6" /* an archive without members is only its end record */

enum { CKPT_ZIP_STORED = 0, CKPT_ZIP_DEFLATED = 8 };
enum { CKPT_ZIP_ENCRYPTED = 1 << 0, CKPT_ZIP_HAS_DESCRIPTOR = 1 << 3 };

typedef struct {
    uint64_t count;
    uint64_t offset, size;  /* where the entries really lie */
    uint64_t stated_offset; /* differs from `offset` if bytes before it were added or lost */
    uint64_t end;           /* of the archive, after the end record's comment */
} ckpt_zip_directory;

typedef struct {
    const char *name;
    uint16_t flags, method;
    uint32_t crc;
    uint32_t mode; /* st_mode if a Unix writer recorded one, otherwise 0 */
    uint64_t size, packed_size;
    uint64_t header_offset;
    uint64_t data_offset; /* CKPT_UNKNOWN until the local header is read */
} ckpt_zip_member;

/* Finds the end record. An archive that has none is cut. */
CKPT_MUST_USE bool ckpt_zip_find_directory(const ckpt_cursor *archive,
                                           ckpt_zip_directory *directory);

/* A cursor over the entries of a directory that was found. */
ckpt_cursor ckpt_zip_entries(const ckpt_cursor *archive, const ckpt_zip_directory *directory);

/* Takes one directory entry. The name is copied into the arena. */
CKPT_MUST_USE bool ckpt_zip_take_entry(ckpt_cursor *entries, ckpt_arena *arena,
                                       ckpt_zip_member *member);

/* Takes a local header. With CKPT_ZIP_HAS_DESCRIPTOR, its CRC and sizes mean nothing. */
CKPT_MUST_USE bool ckpt_zip_take_header(ckpt_cursor *cursor, ckpt_arena *arena,
                                        ckpt_zip_member *member);

/* Takes the descriptor after data whose sizes are in `member`, and fills in the CRC. */
CKPT_MUST_USE bool ckpt_zip_take_descriptor(ckpt_cursor *cursor, ckpt_zip_member *member);

/*
 * Holds a directory entry against its local header and descriptor, all of which must end by
 * `limit`. Sets `data_offset` if the data can be found, even when they then disagree.
 */
CKPT_MUST_USE bool ckpt_zip_locate(const ckpt_cursor *archive, ckpt_arena *arena, uint64_t limit,
                                   ckpt_zip_member *member);

#endif
