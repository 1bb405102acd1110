from gpuplatform.core.hooks import Banner, Hooks
from gpuplatform.operations import disk, doctor, metrics
from gpuplatform.operations.stalls import stalled_banner

hooks = Hooks(
    banners=[Banner(stalled_banner, is_fault=True), Banner(disk.low_disk_banner, is_fault=True)],
    checks={
        "database": doctor.database,
        "migrations": doctor.migrations,
        "redis": doctor.redis,
        "disk": disk.check,
        "keys": doctor.stored_secrets,
        "loops": doctor.loops,
    },
    metrics=[metrics.platform],
)
