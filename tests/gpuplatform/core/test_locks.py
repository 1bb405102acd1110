import pytest
from django.db import transaction

from gpuplatform.core.locks import lock_for_transaction, session_lock
from tests.gpuplatform.core.support import on_another_connection


def is_free(name):
    return on_another_connection(lambda: lock_for_transaction(name, wait=False))


def test_a_session_lock_holds_its_name_alone_and_an_error_frees_it(db):
    with session_lock("ours") as held:
        assert (held, is_free("ours"), is_free("theirs")) == (True, False, True)
    with pytest.raises(ZeroDivisionError), session_lock("ours"):
        raise ZeroDivisionError
    assert is_free("ours")


def test_a_transaction_lock_ends_with_its_transaction(transactional_db):
    with transaction.atomic():
        assert (lock_for_transaction("ours"), is_free("ours")) == (True, False)
    assert is_free("ours")
