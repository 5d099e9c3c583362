"""This machine: what it has and lacks, and the disk space that poly takes."""
