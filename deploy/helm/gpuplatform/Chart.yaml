apiVersion: v2
name: gpuplatform
description: Run GPU jobs through SkyPilot under policy, and know who spent what.
type: application
version: 0.1.0
appVersion: "0.1.0"
