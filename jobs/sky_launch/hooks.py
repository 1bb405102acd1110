from gpuplatform.core.hooks import Banner, Hooks
from jobs.sky_launch import banners, orgfile

hooks = Hooks(
    banners=[Banner(banners.setup_faults, is_fault=True), Banner(banners.warn_mode)],
    file_sections=[orgfile.SkyLaunchSection],
)
