// Gives each row a slot in a hash table that is at most half full. The table holds a row's number plus one.

struct Sizes {
    indices: u32,
    table_bits: u32,
}

@group(0) @binding(0) var<uniform> sizes: Sizes;
@group(0) @binding(1) var<storage, read_write> table: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> slots: array<u32>;

const DROPPED = 0xffffffffu;

fn slot_of(row: u32) -> u32 {
    let mixed = row * 0x9e3779b1u;
    var slot = ((mixed ^ (mixed >> 15u)) * 0x85ebca6bu) >> (32u - sizes.table_bits);
    loop {
        let attempt = atomicCompareExchangeWeak(&table[slot], 0u, row + 1u);
        if attempt.exchanged || attempt.old_value == row + 1u {
            break;
        }
        // A weak exchange can fail on an empty slot, which is then tried again.
        slot = (slot + u32(attempt.old_value != 0u)) & ((1u << sizes.table_bits) - 1u);
    }
    return slot;
}

@compute @workgroup_size(256)
fn hash_rows(@builtin(global_invocation_id) id: vec3u) {
    if id.x < sizes.indices {
        var slot = emc_value0(id.x);
        if slot != DROPPED {
            slot = slot_of(slot);
        }
        slots[id.x] = slot;
    }
}
