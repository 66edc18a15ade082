// The combination of all that comes before a workgroup's elements.
fn emc_earlier(tile: emc_Tile) -> emc_Partial {
    var earlier = emc_seed();
    if EMC_EARLIER == EMC_SCANNED_TOTALS {
        earlier = emc_totals[emc_index(tile, tile.span)];
    } else if EMC_EARLIER == EMC_TOTALS {
        // There are so few that each workgroup combines them sooner than another launch could.
        let each = (tile.span >> (EMC_LANE_BITS - emc_width_bits())) + 1u;
        let first = (tile.lane >> emc_width_bits()) * each;
        var own = emc_nothing();
        for (var span = first; span < min(first + each, tile.span); span++) {
            own = emc_join(own, emc_totals[emc_index(tile, span)]);
        }
        earlier = emc_join(earlier, emc_scan_lanes(own, tile.lane).whole_tile);
        workgroupBarrier();
    }
    return earlier;
}
