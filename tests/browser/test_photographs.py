"""Photographs: the way in, downloads, swaps, donors, several people, and what is kept of them."""

import base64
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

STORED_SOURCES = """() => new Promise((resolve) => {
    indexedDB.open("slotpaint").onsuccess = ({ target }) => {
        const keys = target.result.transaction("work").objectStore("work").getAllKeys();
        keys.onsuccess = () => resolve(keys.result.filter((key) => key.startsWith("source/")).length);
    };
})"""
ME, FRIEND, OTHER = "male-12.jpg", "female-12.jpg", "female-14.jpg"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The folder that fills the library. It starts empty."""
    return tmp_path_factory.mktemp("library")


@pytest.fixture(scope="module")
def api(serve, portraits, library, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), SLOTPAINT_PORTRAITS=str(library)) as client:
        yield client


@pytest.fixture
def stocked(editor_of, library, portrait_folder):
    shutil.copytree(portrait_folder, library, dirs_exist_ok=True)
