"""Which of the reference's further profiles have something new to show about an operation."""

from collections.abc import Sequence

from gpurt import DeviceInfo, Op, UnsupportedError, Variant

_NEED_A_WIDTH = {"shuffle", "sub_group_shuffle", "sub_groups"}


def worth_running(op: Op[...], variant: Variant | None, profiles: Sequence[DeviceInfo]) -> list[DeviceInfo]:
    """The profiles after the first that choose this variant, and run it unlike any before them.

    A variant that uses sub-groups differs with their width, and any may differ on a device with no features.
    """
    seen = set()
    chosen = []
    for profile in profiles:
        try:
            choice = Variant.choose(op.variants, profile) if op.variants else None
        except UnsupportedError:
            continue
        uses_width = (
            choice is not None and _NEED_A_WIDTH & set(choice.features) and "mma" not in choice.features
        )
        traits = profile.sub_group_sizes if uses_width else (), bool(profile.features)
        if choice is variant and traits not in seen:
            seen.add(traits)
            chosen.append(profile)
    return [profile for profile in chosen if profile is not profiles[0]]
