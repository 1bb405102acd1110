from jobs.sky_launch.seal import seal_of

ISSUED_BY_86B86E9 = (
    "eyJncmFudGVkIjpbIjQwZWNmNzQ4NmY3ODFjMDkyNDNkMGI1YiIsIjhiYzFiMGM4Y2JiNzIzNzY1MzUyNjJlZCJdLCJpc3N1ZWRf"
    "YXQiOjE3OTg1MzMzMTAsIm5hbWUiOiJhIiwiam9iX2lkIjo3LCJ1c2VybmFtZSI6IiIsImlzX3NlcnZpY2UiOmZhbHNlfQ:gGNw0"
    "Zn-Gbd7lVtOeyyH524tIrElDpKkK3pZRsaZt80"
)


def test_a_job_that_an_earlier_release_sealed_still_fits_its_seal(settings):
    settings.SECRET_KEY = "the key of an installed platform"
    choices = [
        {"infra": "kubernetes/arn:aws/x", "instance_type": "4CPU--16GB--H200:8"},
        {"infra": "AWS/us-east-1", "instance_type": "m5.large"},
    ]
    task = {
        "name": "a",
        "resources": {"ordered": choices},
        "_metadata": {"gpuplatform_seal": ISSUED_BY_86B86E9},
    }
    assert seal_of(task).job_id == 7
    assert seal_of(task | {"num_nodes": 2}) is None
