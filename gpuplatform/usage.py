"""What `gpuplatform --help` prints. Django's own list would bury these among its commands for developers."""

SUBCOMMANDS = {
    "Run it": {
        "up": "start everything; --demo adds sample data",
        "doctor": "check each outside connection, and say what to fix",
        "backup": "write the database to a file",
        "restore": "load a backup into a new home or an empty database",
        "rotate_keys": "encrypt the stored secrets with a new key",
        "prepare": "migrate the database, as `up` does by itself",
    },
    "Set it up": {
        "apply": "create or update what an organisation file names",
        "token": "print a new API token",
        "password_link": "print a link at which a user chooses a password",
        "changepassword": "set a user's password",
        "sync_prices": "load the clouds' prices",
        "sky_policy": "write the files that apply the policies to `sky launch`",
        "kueue_manifests": "print a cluster's Kueue objects",
    },
    "Jobs and costs": {
        "validate": "check job specs",
        "import_jobs": "load past usage from CSV, a workbook or sacct's output",
        "undo_import": "take an import back",
        "import_invoice": "load the clouds' bills, in FOCUS",
        "export_costs": "write costs as CSV",
        "purge": "apply retention now",
        "replay_idle": "say which jobs in a CSV of GPU readings a rule would stop",
    },
}


def usage() -> str:
    lines = ["usage: gpuplatform SUBCOMMAND [options]"]
    for group, subcommands in SUBCOMMANDS.items():
        lines += ["", f"{group}:"]
        lines += [f"  {name:<17}{summary}" for name, summary in subcommands.items()]
    more = "`gpuplatform SUBCOMMAND --help` has its options. `gpuplatform help --commands` adds Django's own."
    return "\n".join([*lines, "", more])
