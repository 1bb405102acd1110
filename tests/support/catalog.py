"""Small made-up price catalogs, and short ways to ask the policies where a job goes."""

from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.catalog.prices.load import read_machines, store_machines
from jobs.policy.task import build_task
from jobs.submit import preview
from tests.support.fake_backend import spec_text

CATALOGS = {
    "aws": """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,SpotPrice,Region,AvailabilityZone
g.small,T4,1,4,16,1.52,0.40,us-east-1,use1-az1
g.small,T4,1,4,16,1.52,0.60,us-east-1,use1-az2
g.small,T4,1,4,16,1.70,1.90,eu-west-1,euw1-az1
g.large,T4,1,16,64,2.00,,us-east-1,use1-az1
p.big,H100,8,192,2048,50,20,us-east-1,use1-az1
p.huge,H200,8,192,2048,30,,us-east-1,use1-az1
m6i.large,,,2,8,0.10,,us-east-1,use1-az1
m6i.2xlarge,,,8,32,0.40,,us-east-1,use1-az1
t3.2xlarge,,,8,32,0.05,,us-east-1,use1-az1
""",
    "gcp": """\
InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,Region,AvailabilityZone,Price,SpotPrice
n1-standard-2,2,7.5,,,us-central1,us-central1-a,0.10,0.05
n1-highmem-4,4,26,,,us-central1,us-central1-a,0.28,0.15
n1-highmem-96,96,624,,,us-central1,us-central1-a,6.00,2.00
a4-highgpu-8g,224,3968,,,us-central1,us-central1-a,0,0
,,,T4,1,us-central1,us-central1-a,0.70,0.35
,,,T4,1,us-west1,us-west1-a,0.01,0.01
,,,B200,8,us-central1,us-central1-a,90,
,,,tpu-v6e-8,1,us-central1,us-central1-a,21.60,
""",
    "lambda": """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,Region,SpotPrice
gpu_8x_v100,V100,8,88,448,1.28,us-east-1,
gpu_8x_h100,H100,8,208,1800,32,us-east-1,
gpu_8x_h100,H100,8,208,1800,0,us-west-1,
""",
}

CLUSTERS = """
clusters:
  - name: kube
    infra: k8s/prod
    provider: nebius
    usd_per_gpu_hour: {H100: "2.00", H200: "4.50"}
    gpus: {H100: 16}
  - {name: hpc, infra: slurm/hpc, usd_per_gpu_hour: {H100: "2.50"}}
"""


def load_catalogs(**changed):
    for cloud, text in (CATALOGS | changed).items():
        store_machines(cloud, read_machines(cloud, text.encode()))


def set_up_sites(*more, providers="[aws, gcp, lambda, kube, hpc]"):
    load_catalogs()
    for text in (f"{CLUSTERS}providers: {providers}\n", *more):
        apply_file(text)


def ask(user, resources, more="", **spec):
    """The preview of a spec with these resources."""
    return preview(spec_text(resources=resources, more=more, **spec), user)


def ruled(user, resources, more="", **spec):
    answer = ask(user, resources, more, **spec)
    assert answer.problems == []
    return answer.result


def offers_of(result):
    return [option.offer for option in result.plan.options]


def task_of(result):
    return build_task(result.plan, "train", None)


def said(result, policy):
    (message,) = [outcome.message for outcome in result.outcomes if outcome.policy == policy]
    return message


def cluster_form(*gpus, **fields):
    rows = {f"gpu_types-{n}-{key}": value for n, row in enumerate(gpus) for key, value in row.items()}
    counts = {"gpu_types-TOTAL_FORMS": len(gpus), "gpu_types-INITIAL_FORMS": sum("id" in row for row in gpus)}
    return {"name": "kube", "infra": "k8s/prod", **fields, **rows, **counts}
